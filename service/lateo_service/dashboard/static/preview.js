// Shows how an input will be read. The menus above its columns set the form's options, which alone are sent.
"use strict";

const COLUMNS_AT_A_TIME = 60;
// The one further input whose columns options may name, as it holds the samples' groups and traits.
const SAMPLE_SHEET = "samples";
const [UNUSED, AUTOMATIC] = ["unused", "automatic"];

const controlOf = ({ option }) => document.getElementById(`option-${option}`);
const inWords = (name) => name.replaceAll("_", " ");

function given(control) {
  try {
    return JSON.parse(optionJson(control) || "null");
  } catch {
    return null;
  }
}

const namedBy = (role) => [given(controlOf(role)) ?? []].flat().map(String);

function setNames(role, names) {
  const isPlain = names.every((name) => name === name.trim() && !/[,[]/.test(name));
  setValue(controlOf(role), role.many && !isPlain ? JSON.stringify(names) : names.join(", "));
}

// A list that is left empty stands for the columns that the reader chose, so a change begins from those.
function giveRole(column, wanted, columns, roles) {
  for (const role of roles) {
    const named = namedBy(role);
    const isTouched = role.role === wanted || (role.role === column.role && wanted === UNUSED);
    if (!isTouched && !named.includes(column.value)) continue;
    const before = named.length ? named : columns.filter((each) => each.role === role.role).map(({ value }) => value);
    const others = role.many ? [...new Set(before)].filter((value) => value !== column.value) : [];
    setNames(role, role.role === wanted ? [...others, column.value] : others);
  }
}

function roleMenu(column, columns, roles) {
  const asked = roles.find((role) => namedBy(role).includes(column.value));
  const current = asked?.role ?? column.role ?? AUTOMATIC;
  const undoing = roles.some(({ role, many }) => many && role === current) ? [UNUSED] : asked ? [AUTOMATIC] : [];
  const names = new Set([current, ...roles.map(({ role }) => role), ...undoing]);
  const menu = element("select", { ariaLabel: `Role of ${column.column}`, title: column.reason?.replaceAll("`", "") ?? "" });
  menu.append(...[...names].map((name) => new Option(inWords(name), name)));
  menu.onchange = () => giveRole(column, menu.value, columns, roles);
  return menu;
}

// For an option such as a transform, which may be given for all columns or for each.
function settingMenu(column, columns, control) {
  const settings = () => {
    const all = given(control) ?? {};
    return typeof all === "string" ? Object.fromEntries(columns.map(({ value }) => [value, all])) : all;
  };
  const { option } = control.dataset;
  const menu = element("select", { ariaLabel: `${option} of ${column.column}` }, new Option(`${option}: not given`, ""));
  menu.append(...[...control.list.options].map(({ value }) => new Option(inWords(value), value)));
  menu.value = settings()[column.value] ?? "";
  menu.onchange = () => {
    const json = JSON.stringify({ ...settings(), [column.value]: menu.value || undefined });
    control.value = json === "{}" ? "" : json;
  };
  return menu;
}

function previewTable({ columns, rows }, roles, count) {
  const shown = columns.slice(0, count);
  const measured = columns.filter(({ role }) => role === "measurement");
  const line = (tag, content) =>
    element("tr", {}, ...shown.map((column, at) => element(tag, { className: column.role === UNUSED ? "unknown" : "" }, content(column, at) ?? "")));
  const head = [line("th", ({ column }) => column)];
  if (roles.length) head.push(line("td", (column) => roleMenu(column, columns, roles)));
  for (const control of roles.length && measured.length ? document.querySelectorAll("[data-by-column]") : []) {
    head.push(line("td", (column) => (measured.includes(column) ? settingMenu(column, measured, control) : "")));
    head.at(-1).className = "settings";
  }
  const body = rows.map((cells) => line("td", (_, at) => cells[at]));
  return element("table", {}, element("thead", {}, ...head), element("tbody", {}, ...body));
}

function showReading({ field, reading }, preview) {
  const [sheet, encoding] = field.querySelectorAll("[data-reading]");
  const sheets = preview?.sheets ?? [];
  sheet.replaceChildren(...(preview?.sheet ? [] : [new Option("Choose…", "")]), ...sheets.map((name) => new Option(name, name)));
  sheet.value = preview?.sheet ?? "";
  sheet.parentElement.hidden = sheets.length < 2 && !reading.sheet;
  setValue(encoding, reading.encoding ?? "");
  encoding.parentElement.hidden = !reading.encoding && !preview?.problem?.detail.includes("`encoding`");
}

// `roles` are those that this input's columns can be given. Without a preview, what was shown goes.
function showPreview(source, preview, roles = []) {
  showReading(source, preview);
  const area = source.field.querySelector(".preview");
  const focused = area.querySelector(":focus")?.ariaLabel;
  const scrolled = area.querySelector(".scroll")?.scrollLeft ?? 0;
  if (!preview?.rows.length && !preview?.columns.length) return area.replaceChildren();
  const { columns, rows, warnings, whole } = preview;
  const count = Number(area.dataset.columns ?? COLUMNS_AT_A_TIME);
  const content = columns.length ? previewTable(preview, roles.filter(controlOf), count) : element("pre", {}, rows.join("\n"));
  const scroll = element("div", { className: "scroll", tabIndex: 0, role: "region", ariaLabel: `First rows of ${source.name}` }, content);
  const caption = element("p", { className: "help" }, `The first ${columns.length ? "rows" : "lines"}.`);
  if (!whole) caption.append(" The file is large, so the job will check the rest.");
  const offer = (words, change) => {
    const onclick = () => {
      change();
      showPreview(source, preview, roles);
    };
    caption.append(" ", element("button", { type: "button", className: "mention", onclick }, words));
  };
  if (columns.length > count) offer(`Show more of the ${columns.length.toLocaleString()} columns`, () => (area.dataset.columns = 2 * count));
  if (content.querySelector(".settings") && !area.matches(".detailed")) offer("Set distributions and transforms", () => area.classList.add("detailed"));
  const notices = warnings.map(({ message }) => element("p", { className: "notice" }, ...withMentions(message)));
  area.replaceChildren(scroll, caption, ...notices);
  scroll.scrollLeft = scrolled;
  if (focused) [...area.querySelectorAll("select")].find(({ ariaLabel }) => ariaLabel === focused)?.focus({ preventScroll: true });
}

function offerColumns(names) {
  for (const menu of document.querySelectorAll("[data-holds=column]")) {
    const { value, firstElementChild: none, lastElementChild: other } = menu;
    menu.replaceChildren(none, ...[...new Set(names)].map((name) => new Option(name, name)), other);
    setValue(menu, value);
  }
}

function showSuited(kinds, current) {
  const group = document.getElementById("suited");
  if (!group) return;
  group.hidden = !kinds.length;
  for (const button of group.querySelectorAll("button")) {
    Object.assign(button, { hidden: !kinds.includes(button.value), ariaPressed: button.value === current });
  }
  group.firstElementChild.after(...kinds.map((kind) => group.querySelector(`button[value="${kind}"]`)));
}

// The request's own preview, `whole`, describes its `main` input. Any other table is asked about alone.
async function previewsOf(sources, kind) {
  if (!sources.given.length) return {};
  const entry = sources.leader?.shown;
  const request = { input: await sources.jsonOf(entry), options: optionsJson(), kind: kind && quoted(kind) };
  const whole = await post("/v1/previews", objectOf(request));
  const main = sources.named(whole.inputs[kind]) ?? sources.all[0];
  const each = new Map([[main, whole]]);
  for (const source of sources.given.filter((other) => other !== main && other.paste)) {
    const input = objectOf({ input: await source.jsonOf(source.partnerOf(entry)) });
    if (source.alone?.input !== input) {
      const alone = await post("/v1/previews", objectOf({ input }));
      const columns = alone.columns.map(({ column }) => ({ column, value: column }));
      source.alone = { input, preview: { ...alone, columns, warnings: [] } };
    }
    each.set(source, source.alone.preview);
  }
  // Without a kind, a refusal names the input as some kind would.
  return { whole, main, each, problem: whole.problem && (kind ? whole.problem : main.refusal(whole.problem)) };
}

function showPreviews(sources, { whole, main, each }, kind) {
  const withRoles = [main, sources.named(SAMPLE_SHEET)];
  for (const source of sources.all) showPreview(source, each?.get(source), withRoles.includes(source) ? whole?.roles : []);
  offerColumns(withRoles.flatMap((source) => each?.get(source)?.columns ?? []).map(({ column }) => column));
  showSuited(whole?.kinds ?? [], kind);
}
