// Saving one timeline, keeping its draft, and downloading it as it is on screen.

import { byId, control, element, messageOf, percent } from "./common.js";
import { Drafts } from "./drafts.js";
import { inView, raterName, role, timelineQuery } from "./rater.js";
import { Refusal, ask } from "./server.js";

const WELL_COVERED = 0.8;

/** @param {string} text @param {boolean} isProblem */
export function say(text, isProblem = false) {
  Object.assign(byId("saved"), { textContent: text, className: isProblem ? "problem" : "" });
}

/** A spreadsheet would run a cell that starts with one of these as a formula. @param {string} text */
const cell = (text) => `"${text.replace(/^(?='*[=+\-@\t\r])/, "'").replaceAll('"', '""')}"`;

/** @param {Span[]} spans */
const lengthOf = (spans) => spans.reduce((sum, [startS, endS]) => sum + endS - startS, 0);

export class Saving {
  #busy = false;
  #conflict = false;

  /** @param {import("./editor.js").Editor} editor @param {boolean} isWorkspace */
  constructor(editor, isWorkspace) {
    const { data } = editor;
    this.editor = editor;
    this.isWorkspace = isWorkspace;
    this.query = timelineQuery(data.case_id, editor.isPhases);
    this.drafts = new Drafts(this.query, data.basis);
    this.saved = editor.gestures;
    this.loaded = { revision: data.revision, basis: data.basis };
    this.inView = inView(data);
    this.fromModel = data.correction ? data.correction.origin === "predicted" : data.annotated ? data.model_labelled : Boolean(data.predicted);
  }

  get unsaved() {
    return this.editor.gestures !== this.saved;
  }

  // A model's timeline that needs no change can be saved as it is.
  get #canSave() {
    return this.unsaved || !(this.loaded.revision || this.editor.data.annotated || !this.editor.gestures.length);
  }

  get #isHelped() {
    return this.fromModel || this.inView.includes("model");
  }

  /** @returns {Edit} */
  get #edit() {
    return { ...this.loaded, gestures: this.editor.gestures, rater: raterName(), in_view: this.inView, from_model: this.fromModel };
  }

  async restoreDraft() {
    const draft = await this.drafts.restore();
    if (!draft || JSON.stringify(draft.edit.gestures.map(Object.values)) === JSON.stringify(this.saved.map(Object.values))) return draft && this.changed();
    const { revision, basis, gestures, in_view, from_model } = draft.edit;
    this.beforeDraft = { loaded: this.loaded, fromModel: this.fromModel };
    Object.assign(this, { loaded: { revision, basis }, inView: [...new Set([...this.inView, ...in_view])], fromModel: from_model });
    this.editor.replace(gestures);
    say(`Your unsaved edits of ${new Date(draft.number).toLocaleString()} are back. Save or discard them.`);
  }

  changed() {
    this.drafts.keep(() => (this.unsaved ? this.#edit : null));
    say(this.unsaved ? "Not saved yet. A draft is kept." : "");
  }

  // It is one more step of the history, so it can be undone.
  discard() {
    Object.assign(this, this.beforeDraft);
    this.editor.replace(this.saved);
    this.editor.select(null);
  }

  async save(overOthers = false) {
    if (this.#busy || !this.#canSave) return;
    if (role === "second" && !raterName().trim()) return say("Give your name under Rater first.", true);
    this.#busy = true;
    try {
      if (overOthers) {
        const { revision, basis } = await ask(`case${this.query}&blind=true`);
        this.loaded = { revision, basis };
      }
      const edit = this.#edit;
      this.loaded = await ask(`correction${this.query}`, edit);
      [this.saved, this.#conflict, this.beforeDraft] = [edit.gestures, false, undefined];
      this.changed();
      if (!this.unsaved) say(`Saved. ${this.#effect()}`);
    } catch (error) {
      this.#conflict = error instanceof Refusal && error.status === 409;
      say(`Not saved: ${messageOf(error)} Your edits are still here.`, true);
    }
    this.#busy = false;
  }

  download() {
    const { gestures, data, isPhases } = this.editor;
    const rows = gestures.map((each) => [each.start_s.toFixed(6), each.end_s.toFixed(6), cell(each.label), ...(this.fromModel ? [each.confidence ?? 1] : []), this.#isHelped ? "corrected" : "person"]);
    const lines = [["start_s", "end_s", "label", ...(this.fromModel ? ["confidence"] : []), "origin"], ...rows];
    const file = new Blob(lines.map((line) => `${line.join(",")}\n`), { type: "text/csv" });
    const name = `${data.case_id}${isPhases ? "-phases" : role === "second" ? "-second" : ""}.csv`;
    element("a", { href: URL.createObjectURL(file), download: name }).click();
  }

  showButtons() {
    const { editor } = this;
    control("undo").disabled = !editor.canUndo;
    control("redo").disabled = !editor.canRedo;
    control("discard").disabled = !this.unsaved;
    control("save").disabled = !this.#canSave;
    control("download").disabled = !editor.gestures.length;
    byId("save-anyway").style.visibility = this.#conflict ? "" : "hidden";
  }

  #effect() {
    const { data, isPhases } = this.editor;
    const covered = lengthOf(this.saved.map((each) => [each.start_s, each.end_s])) / lengthOf(data.window);
    const gaps = covered < WELL_COVERED ? `Labels cover ${percent(covered)} of the case. ` : "";
    if (!this.isWorkspace) return `${gaps}To train on it, download it and give it as this case's ${isPhases ? "phases" : "annotation"}.`;
    if (role === "second") return `${gaps}The next dvc repro compares it with the first rater's.`;
    if (this.#isHelped) return `${gaps}It was made with the model in view, so it ${data.holdout ? "" : "trains models but "}scores none.`;
    return gaps + (data.holdout ? "A held-out case trains nothing." : "The next retraining or dvc repro learns from it.");
  }
}
