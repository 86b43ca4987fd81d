// Turns options and tags into JSON. Values are joined as text, so that no number passes through a float.
"use strict";

const quoted = JSON.stringify;
const object = (members) => `{${members.map(([name, json]) => `${quoted(name)}:${json}`).join(",")}}`;
const objectOf = (members) => object(Object.entries(members).filter(([, json]) => json));
const optionControls = () => [...document.querySelectorAll("[data-option]")];

// What is not a JSON number goes as text, for the service to read or refuse.
const number = (text) => (/^-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$/i.test(text) ? text : quoted(text));

function numbers(text) {
  const [, first, last] = text.match(/^(\d{1,4})\s*[-–:]\s*(\d{1,4})$/)?.map(Number) ?? [];
  return first <= last ? Array.from({ length: last - first + 1 }, (_, step) => first + step) : [number(text)];
}

// The option's JSON, or nothing if it is left to its default.
function optionJson(control) {
  const { option, holds, many, byColumn } = control.dataset;
  const text = holds === "boolean" ? String(control.checked) : control.value.trim();
  if (!text || text === control.dataset.default) return "";
  if (holds === "json" || (many !== "never" && text.startsWith("[")) || (byColumn !== undefined && text.startsWith("{"))) {
    try {
      JSON.parse(text);
    } catch {
      throw refusal(`/options/${option}`, "This is not JSON. Check its brackets, commas and double quotes.");
    }
    return text;
  }
  if (holds === "boolean") return text;
  if (many === "never") return holds === "number" ? number(text) : quoted(text);
  const words = text.split(",").map((word) => word.trim()).filter(Boolean);
  const items = holds === "number" ? words.flatMap(numbers) : words.map((word) => quoted(word));
  return many === "maybe" && items.length === 1 ? String(items[0]) : `[${items}]`;
}

function optionsJson() {
  return objectOf(Object.fromEntries(optionControls().map((control) => [control.dataset.option, optionJson(control)])));
}

function tagsJson(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  return object(
    lines.map((line) => {
      const [, name, value] = line.match(/^([^:=]+)[:=](.*)$/) ?? [];
      if (!name) throw refusal("/tags", `Write “${line}” as name: value.`);
      return [name.trim(), quoted(value.trim())];
    }),
  );
}

const valueOf = (control) => (control.type === "checkbox" ? control.checked : control.value);
const valuesOf = (controls) => Object.fromEntries(controls.filter((each) => each?.id).map((each) => [each.id, valueOf(each)]));

// A menu gains the value if it lacks it.
function setValue(control, value) {
  if (control.options && ![...control.options].some((each) => each.value === value)) control.add(new Option(value), 1);
  control[control.type === "checkbox" ? "checked" : "value"] = value;
}

// Nothing that has been set stays folded away.
function unfoldGiven() {
  for (const control of optionControls()) {
    if (!["", control.dataset.default].includes(String(valueOf(control)))) unfold(control);
  }
}

// A PED file's columns, for one, have names that no header gives.
document.addEventListener("change", ({ target }) => {
  if (target.selectedOptions?.[0]?.matches("[data-other]")) setValue(target, prompt("The column's name")?.trim() ?? "");
}, { capture: true });
