// A form's inputs: the files or the pasted table of each, and how they are read.
"use strict";

const withoutGzip = (name) => name.toLowerCase().replace(/\.b?gz$/, "");
const extensionOf = (name) => withoutGzip(name).match(/\.([^./]+)$/)?.[1];
const stemOf = (name) => withoutGzip(name).replace(/\.[^./]+$/, "");

// Its field sends the event `data` when any of those change.
class Source {
  constructor(field, { files = [], reading = {}, text, json }) {
    Object.assign(this, { field, name: field.dataset.name, files, reading, json, shown: files[0] });
    field.addEventListener("dragover", () => field.classList.add("over"));
    for (const type of ["dragleave", "drop"]) field.addEventListener(type, () => field.classList.remove("over"));
    [this.picker, this.paste, this.bar] = ["[type=file]", "textarea", "progress"].map((part) => field.querySelector(part));
    if (this.paste && text !== undefined) this.paste.value = text;
    this.paste?.addEventListener("input", () => this.changed());
    field.querySelector(".reading").addEventListener("change", ({ target }) => {
      this.reading[target.dataset.reading] = target.value || undefined;
      this.changed();
    });
    this.render();
  }

  get state() {
    return { files: this.files, reading: this.reading, text: this.paste?.value, json: this.json };
  }

  // The history cannot hold a file, and without it nothing shows that its upload is still the same.
  get remembered() {
    return { ...this.state, files: this.files.map((entry) => (entry.file ? { name: entry.name, isLost: true } : entry)) };
  }

  get isGiven() {
    return Boolean(this.files.length || this.paste?.value.trim());
  }

  // Files that are chosen again replace themselves. Any others replace all.
  choose(entries) {
    const again = new Map(entries.map((entry) => [entry.name, entry]));
    const isMending = entries.every(({ name, file }) => this.files.some((old) => old.name === name && name === file.name));
    if (!isMending) this.reading = {};
    this.keep(isMending ? this.files.map((old) => again.get(old.name) ?? old) : entries);
  }

  keep(entries) {
    const kept = new Set(entries);
    for (const old of this.files) if (!kept.has(old)) discard(old);
    this.files = entries;
    if (!entries.length) this.reading = {};
    this.show(kept.has(this.shown) ? this.shown : entries[0]);
  }

  // The service has erased these, as it does when they wait too long for a job.
  forget() {
    Object.assign(this, { files: [], reading: {}, pasted: undefined, json: undefined });
    this.render();
  }

  show(entry) {
    this.shown = entry;
    this.render();
    this.changed();
  }

  changed() {
    this.field.dispatchEvent(new Event("data", { bubbles: true }));
  }

  render() {
    const { field, files } = this;
    const line = (entry) => {
      const name = element(files.length > 1 ? "button" : "strong", { type: "button", textContent: entry.name });
      if (files.length > 1) Object.assign(name, { ariaPressed: entry === this.shown, onclick: () => this.show(entry) });
      const remove = element("button", { type: "button", className: "plain", ariaLabel: `Remove ${entry.name}` }, "Remove");
      remove.onclick = () => {
        this.keep(files.filter((other) => other !== entry));
        this.picker.focus();
      };
      const note = entry.file ? "" : entry.isLost ? "to be chosen again" : "as the earlier job had it";
      return element("li", {}, name, element("span", { className: "muted" }, note), remove);
    };
    const list = field.querySelector(".chosen");
    list.replaceChildren(...files.map(line));
    list.hidden = !files.length;
    field.classList.toggle("filled", files.length > 0);
    if (this.paste) this.paste.hidden = files.length > 0;
    Object.assign(field.querySelector(".batched"), {
      hidden: files.length < 2,
      textContent: `${files.length} files make a batch, with a job for each. Click on a name to see that file.`,
    });
    if (this.isGiven) unfold(field);
  }

  // The file here that goes with another input's: the only one, or the one with the same name.
  partnerOf(entry) {
    if (this.files.includes(entry)) return entry;
    if (this.files.length < 2) return this.files[0];
    const partner = this.files.find(({ name }) => stemOf(name) === stemOf(entry.name));
    if (partner) return partner;
    throw this.refusal({ detail: `No file here goes with ${entry.name}. Give one for all, or one of the same name for each.` });
  }

  // The input's JSON for this file, or for what was pasted.
  async jsonOf(entry) {
    if (!entry) {
      if (this.json && this.paste.value === this.paste.defaultValue) return this.json;
      if (this.pasted?.text !== this.paste.value) {
        if (this.pasted) discard(this.pasted);
        this.pasted = { text: this.paste.value, file: new File([this.paste.value], `pasted ${this.name}`) };
      }
      entry = this.pasted;
    }
    if (entry.isLost) throw this.refusal({ detail: `Choose ${entry.name} again, as it may have been saved since.` });
    await sent(entry, this.bar).catch((problem) => Promise.reject(this.refusal(problem)));
    return entry.json ?? JSON.stringify({ file: entry.id, ...this.reading });
  }

  async refuseChanged() {
    await refuseChanged(this.files, this.bar).catch((problem) => Promise.reject(this.refusal(problem)));
  }

  refusal({ detail }) {
    return refusal(this.field.dataset.pointer, detail);
  }
}

class Sources {
  constructor(form, saved = {}) {
    const source = (field) => new Source(field, saved[field.dataset.name] ?? JSON.parse(field.dataset.start));
    const inKindsOrder = (one, other) => one.dataset.position - other.dataset.position;
    this.all = [...form.querySelectorAll(".source")].sort(inKindsOrder).map(source);
  }

  get given() {
    return this.all.filter(({ isGiven }) => isGiven);
  }

  // In a batch, the input that has a file for each job.
  get leader() {
    return this.all.filter(({ files }) => files.length > 1).sort((one, other) => other.files.length - one.files.length)[0];
  }

  // Of a job's first input, or of the zip that a batch came in.
  get fileName() {
    const [first, second] = (this.leader ?? this.given[0])?.files ?? [];
    if (second) return first.file === second.file ? first.file?.name : undefined;
    return first?.json ? undefined : first?.name;
  }

  named(name) {
    return this.all.find((source) => source.name === name);
  }

  saved(stateOf) {
    return Object.fromEntries(this.all.map((source) => [source.name, stateOf(source)]));
  }

  // Files go to the input that they were dropped on, or else the first. Of those that come with them, one
  // whose extension or name is another input's, such as panel.bim or samples.csv, goes there.
  async take(files, target) {
    const source = this.all.find(({ field }) => field.contains(target)) ?? this.all[0];
    let entries = [];
    for (const file of files) {
      entries = entries.concat(await entriesOf(file, source.bar).catch((problem) => Promise.reject(source.refusal(problem))));
    }
    const homes = Map.groupBy(entries, ({ name }) => this.named(extensionOf(name)) ?? this.named(stemOf(name)) ?? source);
    for (const [home, own] of homes.has(source) ? homes : [[source, entries]]) home.choose(own);
  }

  refuseMissing() {
    const missing = this.all.find(({ isGiven, field }) => !isGiven && "required" in field.dataset);
    if (missing) throw missing.refusal({ detail: missing.paste ? "Choose a file or paste a table." : "Choose a file." });
  }

  // A request's `input`. In a batch, `entry` is the leader's file that the job is for.
  async jsonOf(entry) {
    const members = [];
    for (const source of this.given) members.push([source.name, await source.jsonOf(source.partnerOf(entry))]);
    return object(members);
  }
}
