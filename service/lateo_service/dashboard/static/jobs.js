// Keeps the job list current, and in step with its filters.
"use strict";

const filters = document.querySelector(".filters");
let timer;
let latest = 0;

async function refresh() {
  const turn = ++latest;
  const html = document.hidden ? "" : await api(location.href).then((page) => page.text(), () => "");
  if (turn !== latest) return;
  const fresh = new DOMParser().parseFromString(html, "text/html").getElementById("jobs");
  const shown = document.getElementById("jobs");
  if (fresh) showLocalTimes(fresh);
  if (fresh && !fresh.isEqualNode(shown) && !shown.querySelector("[aria-busy]")) {
    const focused = shown.querySelector("a:focus")?.href;
    shown.replaceWith(fresh);
    [...fresh.querySelectorAll("a")].find((link) => link.href === focused)?.focus({ preventScroll: true });
  }
  refreshAfter();
}

function refreshAfter(milliseconds = document.querySelector("[data-unfinished]") ? 1000 : 4000) {
  clearTimeout(timer);
  timer = setTimeout(refresh, milliseconds);
}

filters.addEventListener("input", () => {
  const query = new URLSearchParams([...new FormData(filters)].filter(([, value]) => value));
  history.replaceState(null, "", query.size ? `/?${query}` : "/");
  latest++;
  refreshAfter(200);
});
refreshAfter();
