// Stepping through what is still to be decided: the raters' disagreements, or the gestures whose label has been split.

import { clock } from "./common.js";
import { UNDECIDED, middleOf, take, versionOf } from "./edits.js";
import { say } from "./messages.js";

// So much is played to either side of a disagreement.
const CONTEXT_S = 1;
const SCRAP_S = 0.5;

/** A rater's labels in the time of a disagreement, less the scraps of the gestures next to it. @param {Gesture[]} gestures @param {Gesture} own */
function mainParts(gestures, own) {
  const scrapS = Math.min(SCRAP_S, (own.end_s - own.start_s) / 3);
  const isScrap = (/** @type {Gesture} */ { start_s, end_s }) => (start_s < own.start_s && end_s - own.start_s < scrapS) || (end_s > own.end_s && own.end_s - start_s < scrapS);
  return versionOf(gestures, own).filter((each) => !isScrap(each));
}

export class Questions {
  /** @param {import("./workbench.js").Workbench} bench */
  constructor(bench) {
    this.bench = bench;
  }

  /** @param {import("./editor.js").Editor} editor */
  openIn({ gestures, data }) {
    const parents = new Set(this.bench.data.task === "relabel" ? data.labels.flatMap((each) => each.ancestors) : []);
    return gestures.filter((each) => each.label === UNDECIDED || parents.has(each.label));
  }

  // Whether the page is about them, even if all have been answered.
  get apply() {
    return this.bench.data.task === "relabel" || this.bench.editor.data.ratings.length > 1 || this.openIn(this.bench.editor).length > 0;
  }

  // The selected one, for as long as the video stays at it.
  get #current() {
    const { editor, player } = this.bench;
    const own = editor.gestures[editor.selected];
    const isNear = own && own.start_s - 1.5 * CONTEXT_S < player.timeS && player.timeS < own.end_s + 1.5 * CONTEXT_S;
    return isNear && this.openIn(editor).includes(own) ? own : undefined;
  }

  /** Plays the next one. After the last of a timeline come those of the others, and then the first again. @param {boolean} forward */
  step(forward, fromS = this.#current ? middleOf(this.#current) : this.bench.player.timeS - (forward ? CONTEXT_S : 0)) {
    const { bench } = this;
    const own = this.openIn(bench.editor);
    let next = forward ? own.find((each) => middleOf(each) > fromS) : own.findLast((each) => middleOf(each) < fromS);
    if (!next) {
      const others = bench.savings.map((each) => each.editor).filter((each) => each !== bench.editor);
      bench.edit(others.find((each) => this.openIn(each).length));
      next = this.openIn(bench.editor).at(forward ? 0 : -1);
    }
    if (!next) {
      bench.player.video.pause();
      return say("Nothing is left to decide. Ctrl+Enter finishes the case.");
    }
    bench.play(next, next.label === UNDECIDED ? CONTEXT_S : 0);
    this.describe();
  }

  describe() {
    const [own, { editor }] = [this.#current, this.bench];
    if (!own) return;
    const left = `${this.openIn(editor).length} left.`;
    if (own.label !== UNDECIDED) return say(`${left} Which is “${editor.about(own).name}” at ${clock(own.start_s, 1)}? Press its key. U skips it.`);
    const versions = editor.data.ratings.map(({ rater, gestures }) => {
      const names = mainParts(gestures, own).map((each) => editor.about(each).name);
      return `${gestures === this.bench.followed.gestures ? "▸ " : ""}${rater}: ${names.join(", ") || "no label"}.`;
    });
    say(`${left} ${versions.join(" ")} Choose with ↑ ↓ and Enter, or press a label's key.`);
  }

  // The selected gesture becomes what the rater of the followed row made of its time.
  takeFollowed() {
    const { editor, followed } = this.bench;
    const own = editor.gestures[editor.selected];
    if (!own) throw new Error("Press U to go to a disagreement first.");
    if (!editor.data.ratings.some((each) => each.gestures === followed.gestures)) throw new Error("Choose a rater's row with ↑ or ↓ first.");
    editor.replace(take(editor.gestures, editor.selected, followed.gestures));
    this.#goOn(own);
  }

  /** A rater who gave it just this label also has the boundaries that go with it. @param {string} label @returns {boolean} Whether one was open. */
  answer(label) {
    const [own, { editor }] = [this.#current, this.bench];
    if (!own) return false;
    const versions = own.label === UNDECIDED ? editor.data.ratings.map((each) => each.gestures) : [];
    const agreeing = versions.find((each) => {
      const parts = mainParts(each, own);
      return parts.length === 1 && parts[0].label === label;
    });
    if (agreeing) editor.replace(take(editor.gestures, editor.selected, agreeing));
    else editor.relabel(label);
    this.#goOn(own);
    return true;
  }

  /** @param {Gesture} answered */
  #goOn(answered) {
    this.bench.editor.select(null);
    this.step(true, middleOf(answered));
  }
}
