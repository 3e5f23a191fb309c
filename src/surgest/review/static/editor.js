// The timeline being corrected, its undo history, and saving it.

import { ask, byId, trackQuery } from "./common.js";

export class Editor {
  #history = [];
  #saving = false;

  constructor(data, isPhases, isWorkspace, onChange) {
    Object.assign(this, { data, isPhases, isWorkspace, onChange, revision: data.revision, query: trackQuery(data.case_id, isPhases) });
    this.gestures = data.correction?.gestures ?? data.annotated ?? data.predicted ?? [];
    this.saved = this.gestures;
    addEventListener("beforeunload", (event) => this.unsaved && event.preventDefault());
  }

  // The page has one set of controls, which this editor now takes.
  show() {
    const { data } = this;
    byId("label").replaceChildren(...data.labels.map(({ label, name }) => new Option(name, label)));
    const source = data.annotated ? "Edits start from the annotation, whose file is never changed." : "Edits start from the model's timeline. Saving takes all of it as checked, so look at every gesture.";
    const last = data.correction && `Last saved by ${data.correction.author} on ${new Date(data.correction.saved_at).toLocaleString()}.`;
    byId("editor-note").textContent = `${last ?? source} “Here” is the black line.`;
    byId("download").href = `api/correction.csv${this.query}`;
    this.#report(this.unsaved ? "Not saved yet." : "");
  }

  // Rows for the chart. Phases have just one, of the timeline that counts.
  get rows() {
    const { data, gestures, corrected } = this;
    const all = this.isPhases ? { Phases: gestures } : { Predicted: data.predicted, Annotated: data.annotated, Corrected: (corrected || !gestures.length) && gestures };
    return Object.entries(all).filter(([, own]) => own).map(([title, own]) => ({ title, gestures: own, editor: this }));
  }

  get editedRow() {
    return this.isPhases ? "Phases" : this.corrected ? "Corrected" : this.data.annotated ? "Annotated" : "Predicted";
  }

  about(gesture) {
    return this.data.labels.find((each) => each.label === gesture.label) ?? { name: gesture.label, colour: "#999999" };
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
      this.revision = (await ask(`correction${this.query}`, { gestures, revision, basis: data.basis })).revision;
      this.saved = gestures;
      const effect = !this.isWorkspace ? `To train on it, give its CSV as this case's ${this.isPhases ? "phases" : "annotation"}.` : data.holdout ? "The next dvc repro takes it up; a held-out case trains nothing." : "The next dvc repro trains on it.";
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
