// The video, the chart and the editors of one case, and moving about in it.

import { Chart } from "./chart.js";
import { byId, clock, control, messageOf, percent } from "./common.js";
import { Editor } from "./editor.js";
import { OUTSIDE, indexAt } from "./edits.js";
import { say } from "./messages.js";
import { Player } from "./player.js";
import { timelineQuery } from "./rater.js";
import { Saves } from "./saves.js";
import { Saving } from "./saving.js";

/** @typedef {import("./drawing.js").Row} Row */

const UNCERTAIN_BELOW = 0.7;
const ROW_PIXELS = 32;
const TRACK_PIXELS = 18;
const TRACK_COLOUR = "#555566";
const EDITED = "Edited";

/** As short as it can be typed. @param {number} timeS */
const typed = (timeS) => clock(timeS, 3).replace(/\.?0{1,3}$/, "").replace(/^0:0?/, "");

export class Workbench {
  // The title of the row that the arrow keys follow.
  #followed = EDITED;
  /** @type {Gesture | undefined | null} */
  #inFields = null;
  /** @type {Gesture | undefined} */
  #lastUncertain;
  onSwitch = () => {};

  /** @param {CaseData} data */
  constructor(data) {
    this.data = data;
    const editors = [...(data.phases ? [new Editor(data.phases, true)] : []), ...(data.window.length ? [new Editor(data, false)] : [])];
    this.savings = editors.map((editor) => new Saving(editor, data.workspace));
    this.saves = new Saves(this);
    this.saving = this.savings[this.savings.length - 1];
    if (this.editor.isPhases) this.#followed = "Phases";
    this.player = new Player(this.editor.data.has_video ? timelineQuery(data.case_id, this.editor.isPhases) : null);
    this.player.onScrub = (timeS) => this.editor.jumped(timeS);
    this.chart = new Chart(data);
    this.chart.onClick = (timeS, row) => this.#clicked(timeS, row);
    this.chart.onDragEdge = (row, fromS, toS) => {
      this.edit(row.editor);
      this.attempt(() => this.editor.moveBoundary(fromS, toS));
    };
    /** @type {Row[]} */
    this.trackRows = data.tracks.map(({ label, spans }) => ({
      title: label,
      pixels: TRACK_PIXELS,
      gestures: spans.map(([start_s, end_s]) => ({ start_s, end_s, label, confidence: null })),
      about: () => ({ name: "", colour: TRACK_COLOUR }),
    }));
  }

  get editor() {
    return this.saving.editor;
  }

  // The edited row is there from the start, so that nothing moves at the first edit.
  /** @returns {Row[]} */
  get rows() {
    const own = this.savings.flatMap(({ editor }) => {
      const { predicted, annotated } = editor.data;
      const versions = editor.isPhases ? { Phases: editor.gestures } : { Predicted: predicted, Annotated: annotated, [EDITED]: editor.gestures };
      return Object.entries(versions).flatMap(([title, gestures]) => (gestures ? [{ title, gestures, editor, pixels: ROW_PIXELS, about: editor.about.bind(editor) }] : []));
    });
    return [...own, ...this.trackRows];
  }

  /** @param {Editor | undefined} editor */
  edit(editor) {
    const saving = this.savings.find((each) => each.editor === editor);
    if (!saving || saving === this.saving) return;
    this.editor.select(null);
    this.saving = saving;
    this.#followed = saving.editor.isPhases ? "Phases" : EDITED;
    this.onSwitch();
  }

  /** Brings a timeline's selected gesture into view. @param {Editor} editor */
  show(editor) {
    this.edit(editor);
    if (editor.selected >= 0) this.chart.reveal(editor.gestures[editor.selected].start_s);
  }

  remove() {
    const removed = this.editor.remove();
    this.chart.reveal(removed.start_s);
    say(`Removed “${this.editor.about(removed).name}” at ${clock(removed.start_s, 1)}. Z takes that back. Not saved yet.`);
  }

  /** @param {() => void} change */
  attempt(change) {
    try {
      change();
    } catch (error) {
      const awaitsPhases = messageOf(error) === OUTSIDE && !this.editor.isPhases && this.savings[0].editor.isPhases && this.savings[0].unsaved;
      say(messageOf(error) + (awaitsPhases ? " If you have widened its phase, save that first." : ""), true);
    }
    this.#inFields = null;
  }

  /** @param {number} timeS */
  jump(timeS) {
    this.editor.jumped(timeS);
    this.player.seek(timeS);
    this.chart.reveal(timeS);
  }

  /** It selects the gesture there. @param {number} timeS */
  goTo(timeS) {
    this.jump(timeS);
    this.editor.select(timeS);
  }

  /** @param {boolean} forward */
  stepGesture(forward) {
    const [gestures, nowS] = [this.rows.find((row) => row.title === this.#followed)?.gestures ?? [], this.player.timeS];
    const next = forward ? gestures.find((each) => each.start_s > nowS) : gestures.findLast((each) => each.start_s < nowS && each.end_s <= nowS);
    if (next) this.goTo(next.start_s);
  }

  /** @param {number} steps */
  followRow(steps) {
    const row = this.rows[this.rows.findIndex((each) => each.title === this.#followed) + steps];
    if (!row) return;
    this.edit(row.editor);
    this.#followed = row.title;
  }

  /** One that begins at this very time counts, unless it is the one that was last gone to. @param {boolean} forward */
  stepUncertain(forward) {
    const uncertain = (this.data.predicted ?? []).filter((each) => (each.confidence ?? 1) < UNCERTAIN_BELOW);
    const nowS = this.player.markedS;
    const next = forward
      ? uncertain.find((each) => each.start_s > nowS + 0.002 || (each.start_s > nowS - 0.002 && each !== this.#lastUncertain))
      : uncertain.findLast((each) => each.end_s <= nowS + 0.002);
    this.#lastUncertain = next ?? this.#lastUncertain;
    if (next) this.goTo(next.start_s);
    const which = uncertain.length ? (forward ? "later" : "earlier") : "predicted";
    say(next ? `Uncertain gesture ${uncertain.indexOf(next) + 1} of ${uncertain.length}.` : `No ${which} gesture is less than ${percent(UNCERTAIN_BELOW)} sure.`);
  }

  // Once for every frame of the display.
  refresh() {
    const { player, editor } = this;
    if (!player.video.seeking) editor.watched(player.video.ended ? player.timeS : player.markedS);
    if (player.playing) this.chart.reveal(player.timeS);
    const rows = this.rows;
    this.chart.draw(rows, this.#followed, /** @type {Row} */ (rows.findLast((row) => row.editor === editor)), player.timeS);
    this.saves.showButtons();
    Object.assign(control("slider"), { value: player.timeS, ariaValueText: clock(player.timeS) });
    this.#showNow(rows);
    const gesture = editor.gestures[editor.selected];
    if (gesture === this.#inFields) return;
    this.#inFields = gesture;
    if (gesture) control("label").value = gesture.label;
    for (const [id, timeS] of Object.entries({ start: gesture?.start_s, end: gesture?.end_s })) {
      if (control(id) !== document.activeElement) Object.assign(control(id), { value: timeS === undefined ? "" : typed(timeS), disabled: !gesture });
    }
  }

  /** @param {Row[]} rows */
  #showNow(rows) {
    const { player, editor, data } = this;
    const parts = rows.filter((row) => row.editor).map(({ title, gestures, about }) => {
      const own = editor.growing && gestures === editor.gestures ? gestures[editor.selected] : gestures[indexAt(gestures, player.timeS)];
      const sure = !own || title !== "Predicted" ? "" : data.unfamiliar ? ", not to be trusted" : `, ${percent(own.confidence)} sure`;
      return `${title}: ${own ? about(own).name : "no label"}${sure}`;
    });
    const text = [clock(player.markedS, 2), `${player.video.playbackRate}×`, ...parts].join("  ·  ");
    if (byId("now").textContent !== text) byId("now").textContent = text;
  }

  /** A second click on a gesture goes to that very time, as does a click anywhere else. @param {number} timeS @param {Row | undefined} row */
  #clicked(timeS, row) {
    this.edit(row?.editor);
    const gestures = row?.gestures ?? [];
    const index = indexAt(gestures, timeS);
    const toS = index < 0 || index === indexAt(gestures, this.player.timeS) ? timeS : gestures[index].start_s;
    this.jump(toS);
    if (!row) return;
    this.#followed = row.title;
    if (row.editor) this.editor.clicked(timeS);
  }
}
