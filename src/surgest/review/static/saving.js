// Saving one timeline, keeping its draft, and downloading it as it is on screen.

import { clock, element, percent } from "./common.js";
import { Drafts, tab } from "./drafts.js";
import { UNDECIDED } from "./edits.js";
import { offer, say } from "./messages.js";
import { Refusal, ask } from "./server.js";
import { inView, timelineQuery } from "./visitor.js";

const WELL_COVERED = 0.8;

/** A spreadsheet would run a cell that starts with one of these as a formula. @param {string} text */
const cell = (text) => `"${text.replace(/^(?='*[=+\-@\t\r])/, "'").replaceAll('"', '""')}"`;

/** @param {Span[]} spans */
const lengthOf = (spans) => spans.reduce((sum, [startS, endS]) => sum + endS - startS, 0);

/** @param {Gesture[]} gestures */
const textOf = (gestures) => JSON.stringify(gestures.map(({ start_s, end_s, label }) => [start_s, end_s, label]));

export class Saving {
  // Whether someone has saved since these edits began.
  conflict = false;
  /** The ids of the saves that were sent and not answered. The server may have them or not. @type {string[]} */
  unanswered = [];

  /** @param {import("./editor.js").Editor} editor @param {CaseData} ofCase */
  constructor(editor, ofCase) {
    const { data } = editor;
    this.editor = editor;
    this.ofCase = ofCase;
    this.query = timelineQuery(ofCase.case_id, data.kind);
    // Another workspace may have had this port, and a case of this name.
    this.drafts = new Drafts(this.query, JSON.stringify([ofCase.visitor.name, ofCase.case_id, data.kind, data.basis.split("-")[0]]));
    this.saved = editor.gestures;
    this.loaded = { revision: data.revision, basis: data.basis };
    this.inView = inView(ofCase.case_id, data);
    this.fromModel = data.from_model;
    // Whether what it began from is a save, and whether the next plain save counts as finished.
    this.isStored = data.source === "save";
    this.finished = data.finished;
  }

  get unsaved() {
    return this.editor.gestures !== this.saved || this.unanswered.length > 0;
  }

  // A model's or the raters' timeline that needs no change can be saved as it is, and so can a track that never occurs.
  get canAccept() {
    const { data, gestures, isTrack } = this.editor;
    return !this.isStored && data.source !== "annotation" && (gestures.length > 0 || isTrack);
  }

  get isHelped() {
    return this.fromModel || this.inView.includes("model");
  }

  /** @returns {Edit} */
  get #edit() {
    return { ...this.loaded, gestures: this.editor.gestures, finished: this.finished, unanswered: this.unanswered, in_view: this.inView, from_model: this.fromModel };
  }

  /** Takes the timeline as the server now has it. Unsaved edits stay as they are. */
  async reload() {
    const { editor } = this;
    const data = await this.#fetch();
    Object.assign(editor.data, data);
    this.#saw(inView(this.ofCase.case_id, data));
    if (this.unsaved) return;
    this.loaded = { revision: data.revision, basis: data.basis };
    Object.assign(this, { fromModel: data.from_model, isStored: data.source === "save", finished: data.finished, conflict: false });
    if (textOf(data.gestures) !== textOf(this.saved)) editor.restart((this.saved = data.gestures), false);
  }

  /** @returns {Promise<boolean>} Whether it has said something. */
  async restoreDraft() {
    const { left, inAnotherTab } = await this.drafts.find(this.editor.data.may_have_drafts);
    // The user was quicker, and the draft is left for the next time.
    if (this.unsaved) return false;
    // One who works without the model is not given its timeline back.
    const hasModel = this.fromModel || Boolean(this.editor.data.predicted);
    const draft = left.find(({ edit }) => (edit.from_model ? hasModel : this.isHelped || !edit.in_view.includes("model")));
    if (!draft) {
      if (inAnotherTab) say("This case has unsaved edits in another tab.");
      else if (left.length) say("This case has unsaved edits that were made with the model. They come back with it.");
      return inAnotherTab || left.length > 0;
    }
    const when = new Date(draft.number).toLocaleString();
    const isStale = draft.edit.basis !== this.loaded.basis && !draft.edit.unanswered.includes(this.editor.data.last_save?.save_id ?? "");
    const restore = () => {
      const { revision, basis, gestures, unanswered, in_view, from_model } = draft.edit;
      Object.assign(this, { loaded: { revision, basis }, unanswered, fromModel: from_model, conflict: isStale });
      this.#saw(in_view);
      this.drafts.takeOver(draft);
      this.editor.replace(gestures);
      say(`Your unsaved edits of ${when} are back${isStale ? ", but the case has changed since" : ""}. Save or discard them.`);
    };
    if (textOf(draft.edit.gestures) === textOf(this.saved)) {
      this.drafts.takeOver(draft);
      this.changed();
      return false;
    }
    if (draft.ofThisTab || !isStale) restore();
    else offer(`You left unsaved edits on ${when}, and the case has changed since.`, "Load them", restore);
    return true;
  }

  // It is one more step of the history, so it can be undone.
  discard() {
    this.unanswered = [];
    this.editor.restart(this.saved, true);
  }

  changed() {
    this.drafts.keep(() => (this.unsaved ? this.#edit : null));
  }

  /** @param {boolean} overOthers @param {boolean} finished @returns {Promise<string>} What the save will do. */
  async save(overOthers, finished = this.finished) {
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
    const before = this.unanswered;
    this.unanswered = [...before, crypto.randomUUID()];
    const edit = { ...this.#edit, finished };
    try {
      this.loaded = await ask(`correction${this.query}&tab=${tab}&number=${this.drafts.nextNumber()}`, edit);
    } catch (error) {
      this.conflict = error instanceof Refusal && error.status === 409;
      if (error instanceof Refusal && error.status && error.status < 500) this.unanswered = before;
      this.changed();
      throw error;
    }
    Object.assign(this, { saved: edit.gestures, unanswered: [], conflict: false, isStored: true, finished });
    this.changed();
    return this.#effect();
  }

  download() {
    const { gestures, data } = this.editor;
    const rows = gestures.filter((each) => each.label !== UNDECIDED).map(({ start_s, end_s, label, confidence }) => {
      return [start_s.toFixed(6), (data.of_instants ? start_s : end_s).toFixed(6), cell(label), ...(this.fromModel ? [confidence ?? 1] : []), this.#origin];
    });
    const lines = [["start_s", "end_s", "label", ...(this.fromModel ? ["confidence"] : []), "origin"], ...rows];
    const file = new Blob(lines.map((line) => `${line.join(",")}\n`), { type: "text/csv" });
    const name = `${this.ofCase.case_id}${data.kind === "gestures" ? "" : `-${data.title.toLowerCase()}`}.csv`;
    element("a", { href: URL.createObjectURL(file), download: name }).click();
  }

  // A timeline that no one has changed or saved is still its maker's.
  get #origin() {
    const { gestures, data } = this.editor;
    if (this.isStored || data.source === "raters" || textOf(gestures) !== textOf(data.gestures)) return this.isHelped ? "corrected" : "person";
    return data.source === "model" ? "model" : data.origin;
  }

  /** @returns {Promise<TimelineData>} */
  #fetch() {
    return ask(`timeline${this.query}`);
  }

  /** @param {InView[]} more */
  #saw(more) {
    this.inView = [...new Set([...this.inView, ...more])];
  }

  #effect() {
    const [{ data, isTrack }, { workspace, visitor, holdout }] = [this.editor, this.ofCase];
    if (!this.finished) return "It is in progress, and no study reads it until you press Finish.";
    const covered = lengthOf(this.saved.map((each) => [each.start_s, each.end_s])) / lengthOf(data.window);
    const gaps = isTrack ? (covered ? "" : `“${data.title}” never occurs. `) : covered < WELL_COVERED ? `Labels cover ${percent(covered)} of the case. ` : "";
    if (!workspace) return `${gaps}To train on it, download it and name it in a workspace's case table.`;
    if (visitor.is_rater) return gaps;
    if (this.isHelped) return `${gaps}It was made with the model in view, so it ${holdout ? "" : "trains models but "}scores none.`;
    return gaps + (holdout ? "A held-out case trains nothing." : "The next run studies it.");
  }
}
