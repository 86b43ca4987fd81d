// The form for a job: it takes files, has them previewed, and sends the request.
// On /new it has no kind yet, and hands its data to the form of the kind that suits it best.
"use strict";

// Long enough for the next key, or for the click on Run that ended the typing.
const TYPING_PAUSE = 500;

class JobForm {
  taking = Promise.resolve();
  changes = 0;
  isPreviewing = false;
  // A refusal of the request as it stands goes before what a preview finds.
  isRefused = false;

  constructor(saved) {
    const form = (this.form = document.getElementById("job"));
    this.kind = form.dataset.kind;
    [this.label, this.tags] = ["label", "tags"].map((id) => document.getElementById(id));
    this.sources = new Sources(form, saved?.sources);
    for (const [id, value] of Object.entries(saved?.values ?? {})) setValue(document.getElementById(id), value);
    unfoldGiven();
    this.showLabel();
    if (this.sources.given.length) this.previewAfter(0);

    const switchBy = (control) => control.value && control.value !== this.kind && whileBusy(control, () => this.switchTo(control.value));
    form.addEventListener("data", () => {
      this.dropExampleLabel();
      this.showLabel();
      this.previewAfter(document.activeElement.matches("textarea") ? TYPING_PAUSE : 0);
    });
    form.addEventListener("change", ({ target }) => {
      if (target.type === "file") this.take(target.files, target);
      if (target.matches("[data-option], .preview select")) this.previewAfter(target.matches("select") ? 0 : TYPING_PAUSE);
      if (target.matches("#suited select")) switchBy(target);
      this.remember();
    });
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      const button = form.querySelector("footer button");
      if (button) whileBusy(button, () => this.run(), (problem) => this.refuse(problem));
    });
    form.addEventListener("click", ({ target }) => target.matches("#suited button") && switchBy(target));
  }

  // `target` is where the files were chosen or dropped.
  take([...files], target) {
    // Otherwise choosing the same file again would be no change.
    if (target.type === "file") target.value = "";
    if (!files.length) return;
    this.taking = this.taking.then(() => this.sources.take(files, target));
    this.taking.catch((problem) => {
      this.taking = Promise.resolve();
      this.refuse(problem);
    });
  }

  remember() {
    const controls = [...optionControls(), this.label, this.tags];
    remember("form", { sources: this.sources.saved((source) => source.remembered), values: valuesOf(controls) });
  }

  // The example's label belongs to the example's data.
  dropExampleLabel() {
    if (this.label && this.label.value === this.label.dataset.example) this.label.value = "";
  }

  showLabel() {
    if (this.label) this.label.placeholder = this.sources.fileName ?? "";
  }

  explain(problem) {
    clearRefusals();
    showRefusal(problem);
    const pointers = findingsOf(problem).map(({ pointer }) => pointer);
    for (const source of this.sources.all.filter(({ field }) => pointers.includes(`${field.dataset.pointer}/file`))) {
      source.forget();
      showPreview(source);
    }
  }

  refuse(problem) {
    this.isRefused = true;
    this.explain(problem);
    goToRefusal();
    if (this.form.ariaBusy) this.preview();
  }

  previewAfter(milliseconds) {
    this.changes++;
    this.isRefused = false;
    this.form.ariaBusy = "true";
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.preview(), milliseconds);
  }

  // One at a time, since the service would have to stop a reader that nobody waits for.
  async preview() {
    if (this.isPreviewing) return;
    this.isPreviewing = true;
    let found, seen;
    while (seen !== this.changes && this.form.isConnected) {
      clearTimeout(this.timer);
      seen = this.changes;
      found = await previewsOf(this.sources, this.kind).catch((problem) => ({ problem }));
    }
    this.isPreviewing = false;
    if (!this.form.isConnected) return;
    this.previewed = found;
    if (!this.kind && found.whole?.kind) return this.switchTo(found.whole.kind).catch((problem) => this.refuse(problem));
    this.form.ariaBusy = null;
    this.remember();
    showPreviews(this.sources, found, this.kind);
    if (this.isRefused) return;
    if (found.problem) this.explain(found.problem);
    else clearRefusals();
  }

  // Within this page, since no other could tell whether a chosen file has been saved again.
  async switchTo(kind) {
    const { main, whole } = this.previewed;
    const page = await fetchPage(`/new/${kind}`);
    if (!this.form.isConnected) return;
    this.dropExampleLabel();
    const { [main.name]: moved, ...others } = this.sources.saved((source) => source.state);
    const values = valuesOf([this.label, this.tags]);
    const input = whole.inputs[kind] ?? page.querySelector(".source[data-position='0']").dataset.name;
    document.querySelector("main").replaceWith(page.querySelector("main"));
    document.title = page.title;
    history.replaceState(null, "", `/new/${kind}`);
    jobForm = new JobForm({ sources: { ...others, [input]: moved }, values });
    Object.assign(document.querySelector("h1"), { tabIndex: -1 }).focus();
    const left = this.sources.given.filter((source) => source !== main && !jobForm.sources.named(source.name));
    if (left.length) showProblem({ detail: `This kind has no use for your ${left.map(({ name }) => inWords(name)).join(" or ")}.` });
  }

  async run() {
    const { sources, kind } = this;
    clearRefusals();
    await this.taking;
    clearTimeout(this.timer);
    sources.refuseMissing();
    const [options, tags, { again }] = [optionsJson(), tagsJson(this.tags.value), this.form.dataset];
    const named = (label) => ({ label: quoted(label?.slice(0, 200).toWellFormed() || null), tags });
    const [batch, label] = [sources.leader?.files, this.label.value.trim() || sources.fileName];
    const jobs = [];
    for (const entry of batch ?? [undefined]) {
      const job = { kind: quoted(kind), input: await sources.jsonOf(entry), options, rerun_of: again && quoted(again) };
      jobs.push(objectOf({ ...job, ...named(entry?.name ?? label) }));
    }
    for (const source of sources.all) await source.refuseChanged();
    const address = await submit(batch ? objectOf({ jobs: `[${jobs}]`, ...named(label) }) : jobs[0], Boolean(batch));
    this.remember();
    return address;
  }
}

let jobForm = new JobForm(recall("form"));

// A file that misses its field must not replace the page.
addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  jobForm.take(event.dataTransfer.files, event.target);
});
