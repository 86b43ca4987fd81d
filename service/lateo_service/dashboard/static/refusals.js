// Puts each refusal at its field, in the form's words.
"use strict";

const refusal = (pointer, message) => ({ errors: [{ pointer, message }] });
const READING = { sheet: "Sheet", encoding: "Encoding" };

function unfold(part) {
  part.closest(".field")?.removeAttribute("hidden");
  part.closest("details")?.setAttribute("open", "");
}

function clearRefusals() {
  for (const error of document.querySelectorAll("form .error")) error.hidden = true;
  for (const control of document.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
}

// Each with its place in one job's request, also if it was about a job of a batch.
function findingsOf(problem) {
  const findings = problem.errors?.length ? problem.errors : [{ message: problem.detail ?? problem.message }];
  return findings.map(({ pointer, message }) => ({
    pointer: pointer?.replace(/^\/jobs\/\d+/, "") ?? "",
    message: message.replace(/^jobs\[\d+\]: /, ""),
  }));
}

function inFormsWords({ pointer, message }, place) {
  // The message begins with its place, which the field already shows.
  const path = place.dataset.pointer.slice(1).replaceAll("/", ".");
  const said = path ? message.replace(new RegExp(`^${path}(: |\\.)`), "") : message;
  if (/^\/input\/\w+\/file$/.test(pointer)) return "The service no longer has this upload. Give the data again.";
  if (said === "This is needed") return `${said}.`;
  if (said.includes("This must") && place.dataset.expects) return place.dataset.expects;
  return said
    .replace("names with their values", "written in braces")
    .replace(/Name one as `sheet`.*/, "Choose one under `sheet`.")
    .replace(/give its `encoding`.*/, "choose its `encoding`.");
}

// A message's `name` or `name: value` is a field of this form, or else some other code.
function mention(code) {
  const [, name, value] = code.match(/^(\w+)(?:: (.+))?$/) ?? [];
  const field = name && document.querySelector(`.field[data-name="${name}"]`);
  if (!field) return Object.hasOwn(READING, code) ? READING[code] : element("code", {}, code);
  const link = element("button", { type: "button", className: "mention" }, field.querySelector("label").textContent.trim());
  link.onclick = () => {
    unfold(field);
    field.querySelector("input, select, textarea").focus();
  };
  return element("span", {}, link, value ? ` set to “${value}”` : "");
}

const withMentions = (text) => text.split("`").map((part, index) => (index % 2 ? mention(part) : part));

function showRefusal(problem) {
  const places = [...document.querySelectorAll("[data-pointer]")];
  places.sort((one, other) => other.dataset.pointer.length - one.dataset.pointer.length);
  for (const finding of findingsOf(problem)) {
    const place = places.find(({ dataset }) => `${finding.pointer}/`.startsWith(`${dataset.pointer}/`));
    const error = place.querySelector(".error");
    const line = element("span", {}, ...withMentions(inFormsWords(finding, place)));
    const others = error.hidden ? [] : [...error.children].filter(({ textContent }) => textContent !== line.textContent);
    error.replaceChildren(...others, line);
    error.hidden = false;
    unfold(place);
    if (place.matches(".field")) place.querySelector("input, select, textarea").ariaInvalid = "true";
  }
}

function goToRefusal() {
  const first = document.querySelector("form .error:not([hidden])");
  first.tabIndex = -1;
  (first.closest(".field:not(.source)")?.querySelector("[aria-invalid]") ?? first).focus({ preventScroll: true });
  first.scrollIntoView({ block: "center" });
}
