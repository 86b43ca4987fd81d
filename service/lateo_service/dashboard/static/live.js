// Keeps a page current with short requests, and says so when it cannot.
"use strict";

const PATIENCE = 20_000;
const [BUSY_PAUSE, IDLE_PAUSE] = [1000, 4000];

// `update` gets a signal that ends its requests. The function returned asks for the next one sooner.
function keepCurrent(update) {
  const notice = document.getElementById("stale");
  let currentAt = new Date();
  let failures = 0;
  let round, timer;

  async function run() {
    const own = (round = new AbortController());
    // A page that is being changed or left has nothing to learn.
    if (!document.hidden && !document.querySelector("[data-request][aria-busy]")) {
      const problem = await update(AbortSignal.any([own.signal, AbortSignal.timeout(PATIENCE)])).catch((error) => error);
      if (own.signal.aborted) return;
      failures = problem ? failures + 1 : 0;
      if (!problem) currentAt = new Date();
      const since = currentAt.toLocaleTimeString([], { timeStyle: "short" });
      // Leaving a page breaks one request too, so one failure without an answer is not yet news.
      notice.hidden = !problem?.status && failures < 2;
      const text = notice.hidden ? "" : `${(problem.detail ? problem : UNREACHABLE).detail} This page is as it was at ${since}.`;
      if (notice.textContent !== text) notice.textContent = text;
    }
    after(failures === 1 || document.querySelector("[data-unfinished]") ? BUSY_PAUSE : IDLE_PAUSE);
  }

  function after(milliseconds) {
    round?.abort();
    clearTimeout(timer);
    timer = setTimeout(run, milliseconds);
  }

  document.addEventListener("visibilitychange", () => after(0));
  after(document.querySelector("[data-unfinished]") ? 0 : IDLE_PAUSE);
  return after;
}

// Replaces each part of the page whose `data-live`, a digest of its content, has changed.
async function updateParts(signal) {
  const page = await fetchPage(location.href, { signal });
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh.dataset.live === part.dataset.live) continue;
    const focused = document.activeElement.id;
    showLocalTimes(fresh);
    part.replaceWith(fresh);
    fresh.dispatchEvent(new Event("fresh", { bubbles: true }));
    document.getElementById(focused)?.focus({ preventScroll: true });
  }
}

const updateAfter = document.querySelector("[data-live]") && keepCurrent(updateParts);
