// Saving one timeline, keeping its draft, and downloading it as it is on screen.

import { clock, element, percent } from "./common.js";
import { Drafts, tab } from "./drafts.js";
import { offer, say } from "./messages.js";
import { blind, inView, raterName, role, timelineQuery } from "./rater.js";
import { Refusal, ask } from "./server.js";

const WELL_COVERED = 0.8;

/** A spreadsheet would run a cell that starts with one of these as a formula. @param {string} text */
const cell = (text) => `"${text.replace(/^(?='*[=+\-@\t\r])/, "'").replaceAll('"', '""')}"`;

/** @param {Span[]} spans */
const lengthOf = (spans) => spans.reduce((sum, [startS, endS]) => sum + endS - startS, 0);

/** @param {Gesture[]} gestures */
const textOf = (gestures) => JSON.stringify(gestures.map(({ start_s, end_s, label }) => [start_s, end_s, label]));

/** @param {CaseData} data */
const beginsFromModel = ({ correction, annotated, model_labelled, predicted }) => (correction ? correction.origin === "predicted" : annotated ? model_labelled : Boolean(predicted));

export class Saving {
  // Whether someone has saved since these edits began.
  conflict = false;
  // The rater of the draft that these edits came from, if they did.
  restoredFor = "";

  /** @param {import("./editor.js").Editor} editor @param {boolean} isWorkspace */
  constructor(editor, isWorkspace) {
    const { data } = editor;
    this.editor = editor;
    this.isWorkspace = isWorkspace;
    this.query = timelineQuery(data.case_id, editor.isPhases);
    this.drafts = new Drafts(this.query, data.basis);
    this.saved = editor.gestures;
    this.loaded = { revision: data.revision, basis: data.basis };
    this.inView = inView(editor);
    this.fromModel = beginsFromModel(data);
  }

  get unsaved() {
    return this.editor.gestures !== this.saved;
  }

  // A model's timeline that needs no change can be saved as it is.
  get canAccept() {
    return !(this.loaded.revision || this.editor.data.annotated || !this.editor.gestures.length);
  }

  get #isHelped() {
    return this.fromModel || this.inView.includes("model");
  }

  /** @returns {Edit} */
  get #edit() {
    return { ...this.loaded, gestures: this.editor.gestures, rater: raterName(), in_view: this.inView, from_model: this.fromModel };
  }

  /** Takes the case as the server now has it. Unsaved edits stay as they are. */
  async reload() {
    const { editor } = this;
    const data = await this.#fetch();
    // The phases have their own editor, which holds on to them.
    Object.assign(editor.data, data, { phases: editor.data.phases });
    this.#saw(inView(editor));
    if (this.unsaved) return;
    Object.assign(this, { loaded: { revision: data.revision, basis: data.basis }, fromModel: beginsFromModel(data), conflict: false, restoredFor: "" });
    if (textOf(editor.stored) !== textOf(this.saved)) editor.restart((this.saved = editor.stored), false);
  }

  async restoreDraft() {
    const { left, inAnotherTab, others } = await this.drafts.find();
    // The user was quicker, and the draft is left for the next time.
    if (this.unsaved) return;
    const [draft] = left;
    if (!draft) {
      if (inAnotherTab) say("This case has unsaved edits in another tab.");
      else if (others.length) say(`${others.join(" and ")} ${others.length > 1 ? "have" : "has"} unsaved edits of this case.`);
      return;
    }
    const [when, isStale] = [new Date(draft.number).toLocaleString(), draft.edit.basis !== this.loaded.basis];
    const restore = () => {
      const { revision, basis, gestures, in_view, from_model, rater } = draft.edit;
      Object.assign(this, { loaded: { revision, basis }, fromModel: from_model, conflict: isStale, restoredFor: rater });
      this.#saw(in_view);
      this.drafts.takeOver(draft);
      this.editor.replace(gestures);
      say(`${draft.isOwn ? "Your" : "The"} unsaved edits of ${when} are back${isStale ? ", but the case has changed since" : ""}. Save or discard them.`);
    };
    if (textOf(draft.edit.gestures) === textOf(this.saved)) {
      this.drafts.takeOver(draft);
      this.drafts.keep(() => (this.unsaved ? this.#edit : null));
    } else if (draft.isOwn && (draft.ofThisTab || !isStale)) restore();
    else offer(draft.isOwn ? `You left unsaved edits on ${when}, and the case has changed since.` : `Someone who gave no name left unsaved edits on ${when}.`, "Load them", restore);
  }

  changed() {
    this.drafts.keep(() => (this.unsaved ? this.#edit : null));
  }

  /** @param {boolean} overOthers @returns {Promise<string>} What the save will do. */
  async save(overOthers) {
    const { editor } = this;
    const open = editor.gestures.find((each) => editor.hasNoEnd(each));
    if (open) {
      editor.select(open.start_s);
      throw new Error(`“${editor.about(open).name}” at ${clock(open.start_s, 2)} has no end. Go to its end and press X, or remove it.`);
    }
    if (overOthers && this.conflict) {
      const { revision, basis } = await this.#fetch();
      this.loaded = { revision, basis };
    }
    const edit = this.#edit;
    try {
      this.loaded = await ask(`correction${this.query}&tab=${tab}&number=${this.drafts.nextNumber()}`, edit);
    } catch (error) {
      this.conflict = error instanceof Refusal && error.status === 409;
      throw error;
    }
    Object.assign(this, { saved: edit.gestures, conflict: false, restoredFor: "" });
    this.changed();
    return this.#effect();
  }

  download() {
    const { gestures, data, isPhases } = this.editor;
    const rows = gestures.map((each) => [each.start_s.toFixed(6), each.end_s.toFixed(6), cell(each.label), ...(this.fromModel ? [each.confidence ?? 1] : []), this.#origin]);
    const lines = [["start_s", "end_s", "label", ...(this.fromModel ? ["confidence"] : []), "origin"], ...rows];
    const file = new Blob(lines.map((line) => `${line.join(",")}\n`), { type: "text/csv" });
    const name = `${data.case_id}${isPhases ? "-phases" : role === "second" ? "-second" : ""}.csv`;
    element("a", { href: URL.createObjectURL(file), download: name }).click();
  }

  // A timeline that no one has changed or saved is still its maker's.
  get #origin() {
    const { gestures, data, stored } = this.editor;
    if (this.loaded.revision || textOf(gestures) !== textOf(stored)) return this.#isHelped ? "corrected" : "person";
    return data.timeline === "model-labelled" ? "model" : this.fromModel ? "corrected" : "person";
  }

  /** @returns {Promise<CaseData>} */
  #fetch() {
    return ask(`case${this.query}&blind=${blind}&rater=${encodeURIComponent(raterName())}`);
  }

  /** @param {InView[]} more */
  #saw(more) {
    this.inView = [...new Set([...this.inView, ...more])];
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
