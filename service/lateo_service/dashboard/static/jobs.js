// The job list: its filters, each job's answer, and the jobs selected for comparing.
"use strict";

const filters = document.querySelector(".filters");
const selection = document.getElementById("selection");
// It outlasts the page, so that jobs can be selected under several filters.
const selected = new Set(sessionStorage.getItem("selected")?.match(/\w+/g));
const answers = new Map();
let answering = Promise.resolve();

// One at a time and apart from the list, since a large result may be slow to put into words.
function showAnswers() {
  for (const line of document.querySelectorAll("[data-answer]")) {
    const show = () => (line.textContent = answers.get(line.dataset.answer));
    if (answers.has(line.dataset.answer)) show();
    else {
      answering = answering.then(async () => {
        if (!line.isConnected) return;
        answers.set(line.dataset.answer, (await (await api(line.dataset.answer)).text()).split("\n")[0]);
        show();
      }).catch(() => (line.textContent = "Open the job for its answer."));
    }
  }
}

function showSelection() {
  const boxes = [...document.querySelectorAll("[data-select]")];
  for (const box of boxes) box.checked = selected.has(box.dataset.select);
  const all = document.getElementById("select-all");
  if (all) all.checked = boxes.length && boxes.every(({ checked }) => checked);
  const most = Number(selection.dataset.most);
  const advice = selected.size < 2 ? ". Select another to compare" : selected.size > most ? `, but ${most} is the most` : "";
  selection.hidden = !selected.size;
  selection.querySelector("span").textContent = `${selected.size} selected${advice}`;
  const query = new URLSearchParams([...selected].map((id) => ["job", id]));
  Object.assign(selection.querySelector("a"), { href: `/compare?${query}`, hidden: Boolean(advice) });
  sessionStorage.setItem("selected", [...selected]);
}

document.addEventListener("change", ({ target }) => {
  const boxes = target.id === "select-all" ? document.querySelectorAll("[data-select]") : [target];
  for (const { dataset } of boxes) if (dataset.select) selected[target.checked ? "add" : "delete"](dataset.select);
  showSelection();
});

selection.querySelector("button").addEventListener("click", () => {
  selected.clear();
  showSelection();
});

filters.addEventListener("input", () => {
  const query = new URLSearchParams([...new FormData(filters)].filter(([, value]) => value));
  history.replaceState(history.state, "", query.size ? `/?${query}` : "/");
  updateAfter(200);
});

for (const show of [showAnswers, showSelection]) {
  document.addEventListener("fresh", show);
  show();
}
