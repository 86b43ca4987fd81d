// Pages, sorts and searches each table on the server.
"use strict";

for (const sheet of document.querySelectorAll("[data-table]")) {
  const rows = sheet.querySelector(".rows");
  const query = new URLSearchParams();
  let latest = 0;
  let typing;

  async function load(changes) {
    const turn = ++latest;
    for (const [name, value] of new URLSearchParams(changes)) query.set(name, value);
    rows.setAttribute("aria-busy", "true");
    const html = await api(`${sheet.dataset.table}?${query}`).then((page) => page.text(), showProblem);
    if (turn !== latest) return;
    rows.removeAttribute("aria-busy");
    if (!html) return;
    const focused = rows.querySelector("button:focus")?.name;
    const scrolled = rows.querySelector(".scroll")?.scrollLeft ?? 0;
    rows.innerHTML = html;
    rows.querySelector(".scroll").scrollLeft = scrolled;
    if (focused) rows.querySelector(`[name="${focused}"]`)?.focus({ preventScroll: true });
  }

  sheet.addEventListener("toggle", () => rows.children.length || load(""));
  rows.addEventListener("click", ({ target }) => {
    if (target.matches("button:not([aria-disabled])")) load(target.value);
  });
  sheet.addEventListener("input", ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(load, 250, { page: 1, find: target.value.trim() });
  });
}
