// Follows a job that has not ended, and reloads its page when it does.
"use strict";

const state = document.querySelector("[data-events]");
const events = new EventSource(state.dataset.events);
let leaving = false;

addEventListener("leaving", () => (leaving = true));

events.addEventListener("error", () => {
  state.querySelector(".detail").textContent = "The connection to the service was lost.";
});

events.addEventListener("message", ({ data }) => {
  const { status, progress } = JSON.parse(data);
  if (status !== "queued" && status !== "running") {
    events.close();
    if (!leaving) location.reload();
    return;
  }
  const badge = document.querySelector(".status");
  badge.className = `status ${status}`;
  badge.textContent = status === "queued" ? "Queued" : "Running";
  const headline = status === "queued" ? "Waiting for a worker" : `Running: ${progress.activity ?? "starting"}`;
  if (state.firstElementChild.textContent !== headline) state.firstElementChild.textContent = headline;

  const bar = state.querySelector("progress");
  if (progress.total > 1 && progress.done) bar.value = progress.done / progress.total;
  else bar.removeAttribute("value");
  state.querySelector(".detail").textContent = [
    progress.total > 1 && `${Math.floor((100 * progress.done) / progress.total)}% of this step`,
    progress.iteration && `iteration ${progress.iteration.toLocaleString()}`,
    progress.objective && `objective ${progress.objective.toLocaleString([], { maximumFractionDigits: 3 })}`,
  ]
    .filter(Boolean)
    .join(" · ");
});

setInterval(() => {
  if (document.hidden || leaving || !document.querySelector(".status.running")) return;
  document.querySelector(".figure:not([aria-busy])")?.dispatchEvent(new Event("stale"));
}, 1500);
