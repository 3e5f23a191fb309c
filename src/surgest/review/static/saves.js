// Saving, discarding and reloading all the timelines of a case together, and saying how they stand.

import { byId, control, messageOf } from "./common.js";
import { say } from "./messages.js";
import { isSameRater, raterName, role } from "./rater.js";
import { ask } from "./server.js";

export class Saves {
  // Each piece of work waits for the last, so that a second Ctrl+S saves what the first did not have.
  /** @type {Promise<unknown>} */
  #last = Promise.resolve();

  /** @param {import("./workbench.js").Workbench} bench */
  constructor(bench) {
    this.bench = bench;
    // The gestures come first, since saving the phases may move their window.
    this.all = bench.savings.toReversed();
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

  get #due() {
    return this.#unsaved.length ? this.#unsaved : this.bench.saving.canAccept ? [this.bench.saving] : [];
  }

  open() {
    return this.#inTurn(() => this.#open());
  }

  save(overOthers = false) {
    return this.#inTurn(async () => {
      const [due, effects] = [this.#due, new Set()];
      if (!due.length) return say(this.all.some((each) => each.loaded.revision) ? "Saved. Nothing has changed since." : "There is nothing to save yet.");
      if (role === "second" && !raterName().trim()) return say("Give your name under Rater first.", true);
      for (const saving of due) {
        try {
          effects.add(await saving.save(overOthers));
        } catch (error) {
          this.bench.show(saving.editor);
          const which = this.all.length > 1 ? ` (the ${saving.editor.isPhases ? "phases" : "gestures"})` : "";
          return say(`Not saved${which}: ${messageOf(error)} Your edits are still here.`, true);
        }
      }
      if (due.some((each) => each.editor.isPhases)) await this.#followPhases();
      if (!this.#unsaved.length) say(`Saved. ${[...effects].join(" ")}`);
    });
  }

  // It is one more step of the history, so it can be undone.
  discard() {
    const edited = this.#unsaved;
    edited.forEach((each) => each.editor.restart(each.saved, true));
    // Someone else may have saved meanwhile.
    return this.#inTurn(() => Promise.all(edited.map((each) => each.reload())));
  }

  showProposal() {
    return this.#inTurn(async () => {
      const { data } = this.bench;
      const before = JSON.stringify(data.predicted);
      await Promise.all(this.all.map((each) => each.reload()));
      this.bench.onSwitch();
      say(JSON.stringify(data.predicted) === before ? "The model is retrained. It has no new proposal for this case." : "The model is retrained, and its proposal for this case is shown.");
    });
  }

  // Edits that were made on this page follow the new name. A draft that came back stays with its own rater.
  renamed() {
    if (this.all.some((each) => each.restoredFor.trim() && !isSameRater(each.restoredFor, raterName()))) return location.reload();
    this.#unsaved.forEach((each) => each.changed());
    if (this.#unsaved.length) return;
    say("");
    this.#inTurn(async () => {
      await Promise.all(this.all.map((each) => each.reload()));
      this.bench.onSwitch();
      await this.#open();
    });
  }

  showButtons() {
    const { editor } = this.bench;
    control("undo").disabled = !editor.canUndo;
    control("redo").disabled = !editor.canRedo;
    control("discard").disabled = !this.#unsaved.length;
    control("save").disabled = !this.#due.length;
    control("download").disabled = !editor.gestures.length;
    byId("save-anyway").style.visibility = this.all.some((each) => each.conflict) ? "" : "hidden";
  }

  async #open() {
    for (const saving of this.all) await saving.restoreDraft();
    const { second_rater } = this.bench.data;
    if (second_rater) say(`${second_rater} is this case's second rater, and no one else can see or save that timeline. If that is you, give that name under Rater.`, true);
  }

  // The gestures' window follows the phases that were saved.
  async #followPhases() {
    const [first] = this.all;
    const query = first.query.replace("phases=true", "phases=false");
    /** @type {CaseData} */
    const { window, revision, basis } = await ask(`case${query}&blind=true`);
    if (first.editor.isPhases === Boolean(window.length)) return location.reload();
    if (first.editor.isPhases) return;
    if (revision === first.loaded.revision) first.loaded = { revision, basis };
    await first.reload();
  }

  /** @param {() => Promise<unknown>} work */
  #inTurn(work) {
    return (this.#last = this.#last.then(work).catch((error) => say(messageOf(error), true)));
  }
}
