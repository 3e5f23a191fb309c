// The timeline being corrected, its undo history, and saving it.

import { ask, byId, query } from "./common.js";

export class Editor {
  #history = [];
  #saving = false;

  constructor(data, isWorkspace, onChange) {
    Object.assign(this, { data, isWorkspace, onChange, revision: data.revision });
    this.gestures = data.correction?.gestures ?? data.annotated ?? data.predicted ?? [];
    this.saved = this.gestures;
    const source = data.annotated ? "Edits start from the annotation, whose file is never changed." : "Edits start from the model's timeline. Saving takes all of it as checked, so look at every gesture.";
    const last = data.correction && `Last saved by ${data.correction.author} on ${new Date(data.correction.saved_at).toLocaleString()}.`;
    byId("editor-note").textContent = `${last ?? source} “Here” is the black line.`;
    byId("download").href = `api/correction.csv${query(data.case_id)}`;
    addEventListener("beforeunload", (event) => this.unsaved && event.preventDefault());
    this.#report("");
  }

  get unsaved() {
    return this.gestures !== this.saved;
  }

  get corrected() {
    return this.unsaved || this.revision > 0;
  }

  apply(edit) {
    try {
      const edited = edit(this.gestures);
      this.#history.push(this.gestures);
      this.gestures = edited;
      this.#report("Not saved yet.");
    } catch (error) {
      this.#report(error.message, true);
    }
    this.onChange();
  }

  undo() {
    this.gestures = this.#history.pop() ?? this.gestures;
    this.#report(this.unsaved ? "Not saved yet." : "");
    this.onChange();
  }

  async save() {
    if (this.#saving) return;
    const { gestures, revision, data } = this;
    this.#saving = true;
    try {
      this.revision = (await ask(`correction${query(data.case_id)}`, { gestures, revision, basis: data.basis })).revision;
      this.saved = gestures;
      const effect = !this.isWorkspace ? "To train on it, give its CSV as this case's annotation." : data.holdout ? "The next dvc repro takes it up; a held-out case trains nothing." : "The next dvc repro trains on it.";
      this.#report(this.unsaved ? "Not saved yet." : `Saved. ${effect}`);
    } catch (error) {
      this.#report(`Not saved: ${error.message}${error.status === 409 ? " Your edits are still here. Open the case in a new tab to see what changed, and repeat them there." : ""}`, true);
    }
    this.#saving = false;
    this.onChange();
  }

  #report(text, isProblem = false) {
    Object.assign(byId("saved"), { textContent: text, className: isProblem ? "problem" : "" });
    byId("undo").disabled = !this.#history.length;
    // A model's timeline that needs no change can be saved as it is.
    byId("save").disabled = !this.unsaved && Boolean(this.revision || this.data.annotated);
    byId("download").hidden = !this.revision;
  }
}
