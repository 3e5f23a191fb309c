// One timeline under edit: its history, the selected gesture, and the gesture that grows while the video plays.

import * as edits from "./edits.js";

// A key that is pressed this near a boundary while the video plays means that boundary.
const REACTION_S = 0.3;
const UNDECIDED_COLOUR = "#ffe14d";

/** @typedef {{ gestures: Gesture[], growingS: number | null, jumps: number }} Step With the gesture that was growing, and the count of jumps until then. */

export class Editor {
  /** @type {Step[]} */
  #past = [];
  /** @type {Step[]} */
  #future = [];
  #jumps = 0;
  // A time inside the selected gesture. Playing does not move it.
  /** @type {number | null} */
  #selectedS = null;
  // Whether the selected gesture has been begun and not ended, and whether it still follows the video.
  #unfinished = false;
  #growing = false;
  onChange = () => {};

  /** @param {TimelineData} data */
  constructor(data) {
    this.data = data;
    this.isPhases = data.kind === "phases";
    this.isTrack = data.kind.startsWith("track:");
    this.labels = new Map(data.labels.map((each) => [each.label, each]));
    this.gestures = data.gestures;
  }

  get selected() {
    return this.#selectedS === null ? -1 : edits.indexAt(this.gestures, this.#selectedS);
  }

  get growing() {
    return this.#growing;
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  /** @param {Gesture} gesture @returns {Pick<Label, "name" | "colour">} */
  about(gesture) {
    if (gesture.label === edits.UNDECIDED) return { name: "undecided", colour: UNDECIDED_COLOUR };
    return this.labels.get(gesture.label) ?? { name: gesture.label, colour: "#999999" };
  }

  /** A time in a gap selects nothing. @param {number | null} timeS */
  select(timeS) {
    const own = timeS === null ? undefined : this.gestures[edits.indexAt(this.gestures, timeS)];
    this.#selectedS = own ? edits.middleOf(own) : null;
    this.#unfinished = this.#growing = false;
  }

  /** The video has been moved, so what lies before this time was not watched. @param {number} timeS */
  jumped(timeS) {
    this.#jumps++;
    if (edits.indexAt(this.gestures, timeS) !== this.selected) this.#growing = false;
  }

  /** Whether it was begun while the video stood still, and has neither grown nor been ended. @param {Gesture} gesture */
  hasNoEnd({ start_s, end_s }) {
    if (this.data.of_instants || Math.abs(end_s - start_s - edits.SHORTEST_S) > 1e-9) return false;
    return ![this.data, ...this.data.ratings].some(({ gestures }) => gestures.some((each) => each.start_s === start_s && each.end_s === end_s));
  }

  /** Ends here the last gesture before this time, if that has no end. @param {number} timeS */
  #endIfOpen(timeS) {
    const index = this.gestures.findLastIndex((each) => each.end_s < timeS);
    if (index < 0 || !this.hasNoEnd(this.gestures[index])) return false;
    this.replace(edits.change(this.gestures, index, { end_s: Math.min(timeS, edits.limitOf(this.gestures, index, this.data.window)) }));
    return true;
  }

  /** A click in a gap must leave an unfinished gesture selected, so that it can be ended there. @param {number} timeS */
  clicked(timeS) {
    if (!this.#unfinished || ![-1, this.selected].includes(edits.indexAt(this.gestures, timeS))) this.select(timeS);
  }

  /** The video has played up to this time. @param {number} timeS */
  watched(timeS) {
    const index = this.selected;
    if (!this.#growing || timeS <= this.gestures[index].end_s) return;
    const limitS = edits.limitOf(this.gestures, index, this.data.window);
    this.gestures = edits.change(this.gestures, index, { end_s: Math.min(timeS, limitS) });
    if (timeS >= limitS) this.select(null);
    this.onChange();
  }

  /**
   * From here on, it is this label: to the end of the gesture that is here, or else for as long as the video is watched.
   * @param {string} label @param {number} timeS @param {boolean} playing
   */
  labelFrom(label, timeS, playing) {
    this.watched(timeS);
    const [gestures, nearS] = [this.gestures, playing ? REACTION_S : edits.SHORTEST_S];
    const started = gestures.findIndex((each) => Math.abs(each.start_s - timeS) < nearS);
    const index = started >= 0 ? started : edits.indexAt(gestures, timeS);
    if (index < 0) return this.add(label, timeS);
    const grows = this.#growing && index === this.selected;
    const own = started >= 0 ? index : index + 1;
    this.replace(edits.change(started >= 0 ? gestures : edits.split(gestures, timeS), own, { label }));
    this.select(edits.middleOf(this.gestures[own]));
    this.#unfinished = this.#growing = grows;
  }

  /** @param {string} label @param {number} timeS */
  add(label, timeS) {
    this.watched(timeS);
    this.#endIfOpen(timeS);
    this.#beginIn(this.gestures, label, timeS);
  }

  /** No gesture from here on, up to the next. @param {number} timeS */
  endWithGap(timeS) {
    this.watched(timeS);
    const index = edits.indexAt(this.gestures, timeS);
    if (index >= 0) {
      const isAtStart = timeS - this.gestures[index].start_s < edits.SHORTEST_S;
      this.replace(isAtStart ? this.gestures.toSpliced(index, 1) : edits.change(this.gestures, index, { end_s: timeS }));
    } else if (!this.#endIfOpen(timeS)) {
      if (!this.#unfinished) throw new Error("No gesture is under way here.");
      // A step of its own, or Undo would take back the whole gesture.
      this.replace(this.gestures);
    }
    this.select(null);
  }

  /** Of the selected gesture. @param {Edge} edge @param {number} timeS */
  moveEdge(edge, timeS) {
    const [index, unfinished] = [this.#required(), this.#unfinished];
    const own = this.gestures[index];
    if (unfinished && edge === "start_s" && timeS > own.start_s) {
      // A new gesture has no tie to the one before it, though they may happen to touch.
      if (timeS > own.end_s - edits.SHORTEST_S) return this.#beginIn(this.gestures.toSpliced(index, 1), own.label, timeS);
      this.replace(edits.change(this.gestures, index, { start_s: timeS }));
    } else {
      this.replace(edits.moveEdge(this.gestures, index, edge, timeS, this.data.window));
    }
    this.#selectedS = edits.middleOf(this.gestures[index]);
    // So that the label which is chosen next is not taken to be this one's.
    if (unfinished && edge === "end_s") this.select(null);
  }

  /** @param {number} fromS @param {number} toS */
  moveBoundary(fromS, toS) {
    const { index, edge } = edits.nearestEdge(this.gestures, fromS);
    if (index < 0) throw new Error("There is no boundary yet.");
    this.replace(edits.moveEdge(this.gestures, index, edge, toS, this.data.window));
    this.select(edits.middleOf(this.gestures[index]));
  }

  /** The earlier gesture takes the later one's time. @param {number} timeS */
  joinAtBoundary(timeS) {
    const { index, edge } = edits.nearestEdge(this.gestures, timeS);
    const earlier = edge === "end_s" ? index : index - 1;
    this.replace(edits.merge(this.gestures, earlier, this.data.window));
    this.select(edits.middleOf(this.gestures[earlier]));
  }

  /** Marks a track over the time of a gesture, or clears it there. @param {Gesture} gesture */
  toggleOver({ start_s, end_s }) {
    this.replace(edits.toggle(this.gestures, { start_s, end_s, label: this.data.labels[0].label, confidence: null }));
    this.select((start_s + end_s) / 2);
  }

  /** @param {string} label */
  relabel(label) {
    this.replace(edits.change(this.gestures, this.#required(), { label }));
  }

  /** @param {number} timeS */
  split(timeS) {
    this.replace(edits.split(this.gestures, timeS));
    this.select(timeS);
  }

  merge() {
    this.replace(edits.merge(this.gestures, this.#required(), this.data.window));
    this.select(this.#selectedS);
  }

  remove() {
    const removed = this.gestures[this.#required()];
    this.replace(this.gestures.toSpliced(this.selected, 1));
    this.select(null);
    return removed;
  }

  undo() {
    this.#travel(this.#past, this.#future);
  }

  redo() {
    this.#travel(this.#future, this.#past);
  }

  /** @param {Gesture[]} gestures */
  replace(gestures) {
    this.#past.push(this.#step);
    this.#future = [];
    this.gestures = gestures;
    this.onChange();
  }

  /** Goes on from other gestures. @param {Gesture[]} gestures @param {boolean} canBeUndone */
  restart(gestures, canBeUndone) {
    this.select(null);
    this.replace(gestures);
    if (!canBeUndone) this.#past = [];
  }

  /** @returns {Step} */
  get #step() {
    return { gestures: this.gestures, growingS: this.#growing ? this.#selectedS : null, jumps: this.#jumps };
  }

  /** @param {Gesture[]} gestures @param {string} label @param {number} timeS */
  #beginIn(gestures, label, timeS) {
    this.replace(edits.begin(gestures, timeS, label, this.data.window));
    this.select(timeS + edits.SHORTEST_S / 2);
    this.#unfinished = this.#growing = !this.data.of_instants;
  }

  #required() {
    if (this.selected < 0) throw new Error("Click a gesture first.");
    return this.selected;
  }

  /** A gesture that was growing goes on, over all that has been watched since. @param {Step[]} from @param {Step[]} to */
  #travel(from, to) {
    const step = from.pop();
    if (!step) return;
    to.push(this.#step);
    this.gestures = step.gestures;
    this.select(step.growingS ?? this.#selectedS);
    this.#unfinished = this.#growing = step.growingS !== null && step.jumps === this.#jumps && this.selected >= 0;
    this.onChange();
  }
}
