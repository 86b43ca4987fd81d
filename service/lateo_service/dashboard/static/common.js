// What any page may do: call the API from a button, download, and show times in the reader's zone.
"use strict";

const UNREACHABLE = { detail: "The service could not be reached. Check the connection and try again." };
const SIGNED_OUT = { status: 401, detail: "Your sign-in has ended. Sign in again in another tab, then try again here." };
const element = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};

function problemOf(status, body) {
  return status === 401 ? SIGNED_OUT : body?.detail ? body : { status, detail: `The service answered ${status}.` };
}

// Resolves to the response, or rejects with a problem document.
async function api(path, options) {
  const headers = { Accept: "*/*, application/problem+json", ...options?.headers };
  const response = await fetch(path, { ...options, headers }).catch(() => Promise.reject(UNREACHABLE));
  if (!response.ok) throw problemOf(response.status, await response.json().catch(() => null));
  return response;
}

async function post(path, body, headers) {
  return (await api(path, { method: "POST", body, headers: { "Content-Type": "application/json", ...headers } })).json();
}

async function fetchPage(path, options) {
  return new DOMParser().parseFromString(await (await api(path, options)).text(), "text/html");
}

let lastSent;

// Resolves to the address of the job or batch. A request whose answer was lost makes nothing new if sent again.
async function submit(body, isBatch) {
  if (lastSent?.body !== body) lastSent = { body, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  // A small job ends within the wait, so its page opens on the result.
  const headers = { Prefer: "wait=1", "Idempotency-Key": lastSent.key };
  const { id } = await post(isBatch ? "/v1/batches" : "/v1/jobs", body, headers);
  lastSent = null;
  return isBatch ? `/?batch=${id}` : `/jobs/${id}`;
}

// `work` may resolve to an address to go to. The control then stays busy, so that a second click does nothing.
async function whileBusy(control, work, explain = showProblem) {
  if (control.hasAttribute("aria-busy")) return;
  control.setAttribute("aria-busy", "true");
  const address = await work().catch((problem) => void explain(problem));
  if (address) location.assign(address);
  else control.removeAttribute("aria-busy");
}

function showProblem(problem) {
  const alert = document.getElementById("alert");
  alert.textContent = problem.detail ?? problem.message;
  alert.hidden = false;
}

function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
}

// Fetched rather than followed, so that a refusal is explained and not saved as the file.
async function download(address, name) {
  const saved = element("a", { download: name, href: URL.createObjectURL(await (await api(address)).blob()) });
  saved.click();
  setTimeout(() => URL.revokeObjectURL(saved.href), 60_000);
}

async function act(control) {
  const { dataset } = control;
  if (dataset.confirm && !confirm(dataset.confirm)) return;
  if (dataset.download) await download(control.href, dataset.download);
  if (dataset.submit) return submit(dataset.submit);
  if (dataset.copy) {
    // The clipboard API needs HTTPS, which a lab's own network often lacks.
    getSelection().selectAllChildren(document.querySelector(dataset.copy));
    if (document.execCommand("copy")) control.textContent = "Copied";
  }
  if (dataset.request) {
    const [method, path] = dataset.request.split(" ");
    await api(path, { method });
    return dataset.then ?? location.pathname + location.search;
  }
}

document.addEventListener("click", (event) => {
  const control = event.target.closest("[data-submit], [data-request], [data-copy], [data-download]");
  if (!control) return;
  event.preventDefault();
  document.getElementById("alert").hidden = true;
  whileBusy(control, () => act(control));
});

// Back may bring the page from the browser's cache, just as it was left.
addEventListener("pageshow", ({ persisted }) => {
  for (const control of persisted ? document.querySelectorAll("button[aria-busy]") : []) control.ariaBusy = null;
});

function openTarget() {
  const target = document.querySelector("details:target");
  if (target) target.open = true;
}

addEventListener("hashchange", openTarget);
addEventListener("load", openTarget);
showLocalTimes(document);
