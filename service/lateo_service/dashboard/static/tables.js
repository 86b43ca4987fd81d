// Pages, sorts and searches each table on the server, and downloads what was found.
"use strict";

function setUpSheet(sheet) {
  const { table, jobs, stem, name } = sheet.dataset;
  const [rows, search, formats] = [".rows", "[type=search]", ".formats"].map((part) => sheet.querySelector(part));
  const query = new URLSearchParams(recall(table));
  let latest = 0;
  let typing;

  async function load(changes) {
    const turn = ++latest;
    for (const [name, value] of new URLSearchParams(changes)) query.set(name, value);
    remember(table, String(query));
    offerFiles();
    rows.setAttribute("aria-busy", "true");
    const html = await api(`${table}?${jobs}&${query}`).then((page) => page.text(), showProblem);
    if (turn !== latest) return;
    rows.removeAttribute("aria-busy");
    if (!html) return;
    const focused = rows.querySelector("button:focus")?.name;
    const scrolled = rows.querySelector(".scroll")?.scrollLeft ?? 0;
    rows.innerHTML = html;
    rows.querySelector(".scroll").scrollLeft = scrolled;
    if (focused) rows.querySelector(`[name="${focused}"]`)?.focus({ preventScroll: true });
  }

  function offerFiles() {
    const found = query.get("find");
    formats.firstElementChild.textContent = found ? "Download what was found" : "Download";
    for (const link of formats.querySelectorAll("a")) {
      const { format } = link.dataset;
      link.href = `${table}/file?${jobs}&${query}&format=${format}`;
      link.dataset.download = `${stem}_${name}${found ? `_${found.replace(/[^\p{L}\p{N}+-]+/gu, "-")}` : ""}.${format}`;
    }
  }

  sheet.addEventListener("toggle", () => rows.children.length || load(""));
  rows.addEventListener("click", ({ target }) => {
    const button = target.closest("button:not([aria-disabled])");
    if (button) load(button.value);
  });
  sheet.addEventListener("input", () => {
    query.set("find", search.value.trim());
    offerFiles();
    clearTimeout(typing);
    typing = setTimeout(load, 250, { page: 1 });
  });
  if (search) search.value = query.get("find");
  offerFiles();
  if (sheet.matches("details")) sheet.open = query.size > 0;
  else if (query.size || !rows.children.length) load("");
}

const setUpSheets = (root) => root.querySelectorAll("[data-table]").forEach(setUpSheet);
document.addEventListener("fresh", ({ target }) => setUpSheets(target));
setUpSheets(document);
