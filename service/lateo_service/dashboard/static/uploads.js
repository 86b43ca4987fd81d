// Sends chosen files to the service, and tells when one has been saved again since.
// An entry is `{ name, id }`. One from this computer also has its `file` and, once sent, that file's `print`.
"use strict";

const sending = new WeakMap();

const changed = (file) => ({ detail: `${file.name} has been saved again since you chose it, or cannot be read. Choose it again.` });

// FNV-1a, since browsers' own digests need HTTPS and the whole file in memory. Chromium refuses to read a
// file that has changed; Firefox reads its new content and goes on giving its old size and date.
async function fingerprint(file, bar) {
  let [hash, size] = [0x811c9dc5, 0];
  const reader = file.stream().getReader();
  for (let chunk; (chunk = (await reader.read().catch(() => Promise.reject(changed(file)))).value); ) {
    hash = hashed(hash, chunk);
    size += chunk.length;
    if (bar) bar.value = size / file.size;
  }
  if (size !== file.size) throw changed(file);
  return hash;
}

function hashed(hash, bytes) {
  for (let index = 0; index < bytes.length; index++) hash = Math.imul(hash ^ bytes[index], 0x01000193);
  return hash;
}

// fetch reports no progress for uploads.
function transfer(request, file, bar) {
  return new Promise((resolve, reject) => {
    request.open("POST", `/v1/files?${new URLSearchParams({ name: file.name, keep: false })}`);
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.responseType = "json";
    request.upload.onprogress = ({ loaded, total }) => (bar.value = loaded / (total || 1));
    request.onabort = () => reject({ detail: `${file.name} was removed before it had been sent.` });
    request.onloadend = () => {
      if (request.status === 201) resolve(request.response.id);
      else reject(request.status ? problemOf(request.status, request.response) : UNREACHABLE);
    };
    request.send(file);
  });
}

async function upload(entry, request, bar) {
  bar.hidden = false;
  try {
    // The print's refusal goes first: a file that cannot be read looks to the upload like a lost connection.
    const id = transfer(request, entry.file, bar);
    id.catch(() => {});
    const print = await fingerprint(entry.file);
    Object.assign(entry, { print, id: await id });
  } finally {
    request.abort();
    sending.delete(entry);
    bar.hidden = true;
  }
}

// Resolves once the entry has its `id`. One that failed is tried again.
async function sent(entry, bar) {
  if (entry.id || !entry.file) return;
  if (!sending.has(entry)) {
    const request = new XMLHttpRequest();
    sending.set(entry, { request, done: upload(entry, request, bar) });
  }
  await sending.get(entry).done;
}

async function refuseChanged(entries, bar) {
  const prints = new Map(entries.filter(({ file }) => file).map(({ file, print }) => [file, print]));
  bar.hidden = !prints.size;
  try {
    for (const [file, print] of prints) if ((await fingerprint(file, bar)) !== print) throw changed(file);
  } finally {
    bar.hidden = true;
  }
}

// The service refuses to erase a file that a job uses, and erases any other by itself in time.
function discard(entry) {
  sending.get(entry)?.request.abort();
  if (entry.file && entry.id) api(`/v1/files/${entry.id}`, { method: "DELETE" }).catch(() => {});
}

// A zip gives an entry for each file in it.
async function entriesOf(file, bar) {
  const entry = { name: file.name, file };
  if (!/\.zip$/i.test(file.name)) return [entry];
  await sent(entry, bar);
  const members = await post(`/files/${entry.id}/unpack`);
  if (members[0].id !== entry.id) discard(entry);
  return members.map(({ name, id }) => ({ ...entry, name, id }));
}
