// Follows a job: its progress until it ends, and then whether it is still there.
"use strict";

const state = document.querySelector(".state[data-unfinished]");

// A reload would cancel the user's own navigation. One that they cancel themselves sends no event.
let leavingUntil = 0;
if (state) addEventListener("beforeunload", () => (leavingUntil = Date.now() + PATIENCE));
addEventListener("pageshow", () => (leavingUntil = 0));

function showProgress({ status, progress }) {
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
  if (status === "running") document.querySelector(".figure:not([aria-busy])")?.dispatchEvent(new Event("stale"));
}

keepCurrent(async (signal) => {
  const response = await api(`${location.pathname}/state`, { signal }).catch((problem) => {
    throw problem.status === 404 ? { status: 404, detail: "This job has been deleted." } : problem;
  });
  const job = await response.json();
  if (!state || document.querySelector("[data-request][aria-busy]")) return;
  if (!job.finished_at) return showProgress(job);
  if (Date.now() < leavingUntil) return;
  // The result has other figures than the one that was zoomed here.
  history.replaceState(null, "");
  location.reload();
  // Asking again would begin the reload again.
  await new Promise(() => {});
});
