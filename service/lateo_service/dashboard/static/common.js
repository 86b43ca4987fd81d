// What any page may do: call the API from a button, download, and show times in the reader's zone.
"use strict";

const UNREACHABLE = { detail: "The service could not be reached. Check the connection and try again." };
const SIGNED_OUT = { detail: "Your sign-in has ended. Sign in again in another tab, then try again here." };

function problemOf(status, body) {
  return status === 401 ? SIGNED_OUT : body?.detail ? body : { detail: `The service answered ${status}.` };
}

// Resolves to the response, or rejects with a problem document.
async function api(path, options) {
  const response = await fetch(path, options).catch(() => Promise.reject(UNREACHABLE));
  if (response.redirected) throw SIGNED_OUT;
  if (!response.ok) throw problemOf(response.status, await response.json().catch(() => null));
  return response;
}

async function submitJob(body) {
  // A small job ends within the wait, so its page opens on the result.
  const headers = { "Content-Type": "application/json", Prefer: "wait=1" };
  const job = await (await api("/v1/jobs", { method: "POST", headers, body })).json();
  location.assign(`/jobs/${job.id}`);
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
async function download(link) {
  const response = await api(link.href);
  const saved = document.createElement("a");
  saved.download = decodeURIComponent(response.headers.get("Content-Disposition").match(/filename="(.*)"/)[1]);
  saved.href = URL.createObjectURL(await response.blob());
  saved.click();
  setTimeout(() => URL.revokeObjectURL(saved.href), 60_000);
}

async function act(control) {
  const { dataset } = control;
  if (dataset.confirm && !confirm(dataset.confirm)) return;
  if ("download" in dataset) await download(control);
  if (dataset.submit) await submitJob(dataset.submit);
  if (dataset.copy) {
    // The clipboard API needs HTTPS, which a lab's own network often lacks.
    getSelection().selectAllChildren(document.querySelector(dataset.copy));
    if (document.execCommand("copy")) control.textContent = "Copied";
  }
  if (dataset.request) {
    const [method, path] = dataset.request.split(" ");
    dispatchEvent(new Event("leaving"));
    await api(path, { method });
    location.assign(dataset.then ?? location.pathname);
  }
}

document.addEventListener("click", async (event) => {
  const control = event.target.closest("[data-submit], [data-request], [data-copy], [data-download]");
  if (!control) return;
  event.preventDefault();
  if (control.hasAttribute("aria-busy")) return;
  document.getElementById("alert").hidden = true;
  control.setAttribute("aria-busy", "true");
  await act(control).catch(showProblem);
  control.removeAttribute("aria-busy");
});

function openTarget() {
  const target = document.querySelector("details:target");
  if (target) target.open = true;
}

addEventListener("hashchange", openTarget);
addEventListener("load", openTarget);
showLocalTimes(document);
