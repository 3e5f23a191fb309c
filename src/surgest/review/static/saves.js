// Saving, finishing, discarding and reloading all the timelines of a case together, and saying how they stand.

import { byId, control, messageOf } from "./common.js";
import { say } from "./messages.js";
import { ask } from "./server.js";
import { sight } from "./visitor.js";

/** @typedef {import("./saving.js").Saving} Saving */

export class Saves {
  // Each piece of work waits for the last, so that a second Ctrl+S saves what the first did not have.
  /** @type {Promise<unknown>} */
  #last = Promise.resolve();

  /** @param {import("./workbench.js").Workbench} bench */
  constructor(bench) {
    this.bench = bench;
    // The phases come last, since saving them may move the others' window.
    this.all = bench.savings.toSorted((one, other) => Number(one.editor.isPhases) - Number(other.editor.isPhases));
    for (const saving of this.all) {
      saving.editor.onChange = () => {
        saving.changed();
        say(this.#unsaved.length ? "Not saved yet. A draft is kept." : "");
      };
    }
  }

  get #unsaved() {
    return this.all.filter((each) => each.unsaved);
  }

  // Those that have been worked on, or have to be.
  get #begun() {
    return this.#orAccepted(this.all.filter((each) => each.unsaved || each.isStored || each.editor.data.is_due));
  }

  // Whether a plain save would leave the whole case finished.
  get areFinished() {
    const begun = this.#begun;
    return (begun.length ? begun : [this.bench.saving]).every((each) => each.finished);
  }

  /** @returns {Promise<boolean>} Whether it has said something. */
  async open() {
    return Boolean(await this.#inTurn(async () => (await Promise.all(this.all.map((each) => each.restoreDraft()))).includes(true)));
  }

  save(overOthers = false) {
    return this.#inTurn(async () => {
      const due = this.#orAccepted(this.#unsaved);
      if (due.length) return this.#saveEach(due, overOthers);
      say(this.all.some((each) => each.isStored) ? "Saved. Nothing has changed since." : "There is nothing to save yet.");
    });
  }

  /** It goes on to the next case at the end of a task's, or if this one was finished already. @param {() => Promise<void>} openNext */
  finish(openNext) {
    return this.#inTurn(async () => {
      const due = this.#begun.filter((each) => each.unsaved || !each.isStored || !each.finished);
      if (due.length && !(await this.#saveEach(due, false, true))) return;
      if (due.length && this.bench.data.task === "label") return;
      await openNext().catch((error) => say(`${due.length ? "Saved and finished. " : ""}${messageOf(error)}`));
    });
  }

  reopen() {
    return this.#inTurn(async () => (this.#begun.length ? this.#saveEach(this.#begun, false, false) : say("There is nothing to save yet.")));
  }

  discard() {
    const edited = this.#unsaved;
    edited.forEach((each) => each.discard());
    // Someone else may have saved meanwhile.
    return this.#inTurn(() => Promise.all(edited.map((each) => each.reload())));
  }

  showProposal() {
    return this.#inTurn(async () => {
      const proposals = () => JSON.stringify(this.all.map((each) => each.editor.data.predicted));
      const before = proposals();
      await Promise.all(this.all.map((each) => each.reload()));
      this.bench.onSwitch();
      say(proposals() === before ? "The model is retrained. It has no new proposal for this case." : "The model is retrained, and its proposal for this case is shown.");
    });
  }

  showButtons() {
    const { editor } = this.bench;
    control("undo").disabled = !editor.canUndo;
    control("redo").disabled = !editor.canRedo;
    control("discard").disabled = !this.#unsaved.length;
    control("save").disabled = !this.#orAccepted(this.#unsaved).length;
    control("reopen").disabled = !this.#begun.length;
    control("download").disabled = !editor.gestures.length;
    byId("save-anyway").hidden = !this.all.some((each) => each.conflict);
  }

  /** These or, if there are none, the timeline on show if that can be saved as it is. @param {Saving[]} savings */
  #orAccepted(savings) {
    return savings.length || !this.bench.saving.canAccept ? savings : [this.bench.saving];
  }

  /** @param {Saving[]} due @param {boolean} overOthers @param {boolean} [finished] @returns {Promise<boolean>} Whether all are saved. */
  async #saveEach(due, overOthers, finished) {
    const effects = new Set();
    for (const saving of due) {
      try {
        effects.add(await saving.save(overOthers, finished));
      } catch (error) {
        this.bench.show(saving.editor);
        const which = this.all.length > 1 ? ` (${saving.editor.data.title.toLowerCase()})` : "";
        say(`Not saved${which}: ${messageOf(error).replace(/\.?$/, ".")} Your edits are still here.`, true);
        return false;
      }
    }
    if (due.some((each) => each.editor.isPhases)) await this.#followPhases();
    if (this.#unsaved.length) return false;
    say(`${finished ? "Saved and finished" : "Saved"}. ${[...effects].join(" ")}${finished ? " Ctrl+Enter opens the next case." : ""}`);
    return true;
  }

  // The others' window follows the phases that were saved.
  async #followPhases() {
    /** @type {CaseData} */
    const { timelines } = await ask(`case?case_id=${encodeURIComponent(this.bench.data.case_id)}&${sight}`);
    if (timelines.length !== this.all.length) return location.reload();
    for (const saving of this.all.filter((each) => !each.editor.isPhases)) {
      const now = timelines.find((each) => each.kind === saving.editor.data.kind);
      if (now?.revision === saving.loaded.revision) saving.loaded = { revision: now.revision, basis: now.basis };
      await saving.reload();
    }
  }

  /** @param {() => Promise<unknown>} work */
  #inTurn(work) {
    return (this.#last = this.#last.then(work).catch((error) => say(messageOf(error), true)));
  }
}
