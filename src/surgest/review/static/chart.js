// The zoomable timeline, and what the pointer does on it.

import { byId, percent } from "./common.js";
import { AXIS_PIXELS, Drawing, LEFT, STACK_PIXELS } from "./drawing.js";
import { indexAt, nearestEdge } from "./edits.js";

/** @typedef {import("./drawing.js").Row} Row */

const CLICK_PIXELS = 4;
const EDGE_PIXELS = 5;
const SHORTEST_VIEW_S = 2;
const FRAMED_VIEW_S = 20;

export class Chart {
  /** @type {Row[]} */
  #rows = [];
  /** All that the last drawing showed. @type {unknown[]} */
  #drawn = [];
  /** @type {{ x: number, range: Span, row: Row | undefined, edgeS: number | null } | null} */
  #press = null;
  /** Where an edge is being dragged to. @type {number | null} */
  #draggedS = null;
  /** @type {(timeS: number, row: Row | undefined) => void} */
  onClick = () => {};
  /** @type {(row: Row, fromS: number, toS: number) => void} */
  onDragEdge = () => {};

  /** @param {TimelineData[]} timelines The phases come first, if there are any, and then the gestures. */
  constructor(timelines) {
    /** @param {TimelineData} own @returns {Span} */
    const ends = ({ window }) => [window[0][0], window[window.length - 1][1]];
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("chart"));
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.data = timelines.find((each) => each.kind !== "phases") ?? timelines[0];
    this.colours = new Map(this.data.labels.map((each) => [each.label, each.colour]));
    this.whole = ends(timelines[0]);
    /** @type {Span} */
    this.range = ends(this.data);
    this.canvas.onpointerdown = (event) => this.#pressed(event);
    this.canvas.onpointermove = (event) => this.#moved(event);
    this.canvas.onpointerup = (event) => this.#released(event);
    // A touch that becomes a scroll is never released.
    this.canvas.onpointercancel = () => void (this.#press = this.#draggedS = null);
    this.canvas.onwheel = (event) => {
      event.preventDefault();
      const [timeS, factor] = [this.#drawing.timeAt(event.offsetX), 1.25 ** Math.sign(event.deltaY)];
      this.#show(timeS - factor * (timeS - this.range[0]), factor * this.#lengthS);
    };
  }

  /** It draws only if something has changed. @param {Row[]} rows @param {string} followed @param {Row} edited @param {number} timeS */
  draw(rows, followed, edited, timeS) {
    const [width, selected] = [this.canvas.clientWidth, edited.gestures[edited.editor.selected]];
    const { probabilities } = this.data;
    const state = [width, rows.length, this.range, probabilities, followed, selected, ...rows.map((row) => row.gestures)];
    this.#rows = rows;
    if (state.some((each, index) => each !== this.#drawn[index])) {
      this.#drawn = state;
      const height = rows.reduce((sum, row) => sum + row.pixels, AXIS_PIXELS + (probabilities ? STACK_PIXELS : 0));
      Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio }).style.height = `${height}px`;
      Object.assign(this.canvas.dataset, { fromS: this.range[0], toS: this.range[1] });
      this.pen.scale(devicePixelRatio, devicePixelRatio);
      let top = 0;
      for (const row of rows) {
        this.#drawing.row(row, top, row.id === followed, row === edited ? selected : undefined);
        top += row.pixels;
      }
      if (probabilities) this.#drawing.stack(probabilities, this.colours, top);
      this.#drawing.axis(height - AXIS_PIXELS);
    }
    const markS = this.#draggedS ?? timeS;
    byId("playhead").hidden = markS < this.range[0] || markS > this.range[1];
    byId("playhead").style.left = `${this.#drawing.pixelAt(markS)}px`;
  }

  /** @param {number} factor @param {number} aroundS */
  zoom(factor, aroundS) {
    const lengthS = Math.min(factor * this.#lengthS, this.whole[1] - this.whole[0]);
    this.#show(aroundS - lengthS / 2, lengthS);
  }

  /** Shows a stretch with some time around it, unless it is well in view already. @param {Span} span */
  frame([fromS, toS]) {
    const wantedS = Math.max(FRAMED_VIEW_S, 3 * (toS - fromS));
    if (fromS < this.range[0] || toS > this.range[1] || this.#lengthS > 2 * wantedS) this.#show((fromS + toS - wantedS) / 2, wantedS);
  }

  /** @param {number} timeS */
  reveal(timeS) {
    /** @param {Span} span */
    const within = ([fromS, toS]) => fromS <= timeS && timeS <= toS;
    if (within(this.whole) && !within(this.range) && !this.#press) this.zoom(1, timeS);
  }

  get #lengthS() {
    return this.range[1] - this.range[0];
  }

  get #drawing() {
    return new Drawing(this.pen, this.range, this.canvas.clientWidth);
  }

  /** @param {number} fromS @param {number} wantedS */
  #show(fromS, wantedS) {
    const lengthS = Math.min(Math.max(SHORTEST_VIEW_S, wantedS), this.whole[1] - this.whole[0]);
    const startS = Math.min(Math.max(this.whole[0], fromS), this.whole[1] - lengthS);
    this.range = [startS, startS + lengthS];
  }

  /** The row, the time, and the time of an edge that can be dragged there. @param {PointerEvent} event */
  #under({ offsetX, offsetY }) {
    let bottom = 0;
    const row = this.#rows.find((each) => offsetY < (bottom += each.pixels));
    const timeS = this.#drawing.timeAt(offsetX);
    if (!row || row.gestures !== row.editor.gestures) return { row, timeS, edgeS: null };
    const { index, edge, distanceS } = nearestEdge(row.gestures, timeS);
    return { row, timeS, edgeS: distanceS < this.#drawing.timeAt(offsetX + EDGE_PIXELS) - timeS ? row.gestures[index][edge] : null };
  }

  /** @param {PointerEvent} event */
  #pressed(event) {
    if (event.button || event.offsetX < LEFT - EDGE_PIXELS) return;
    this.#press = { x: event.offsetX, range: this.range, ...this.#under(event) };
    this.canvas.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  #moved(event) {
    const [press, { row, timeS, edgeS }] = [this.#press, this.#under(event)];
    if (!press) {
      const own = row?.gestures[indexAt(row.gestures, timeS)];
      this.canvas.style.cursor = edgeS === null ? "" : "col-resize";
      this.canvas.title = row && own ? row.about(own).name + (own.confidence ? `, ${percent(own.confidence)} sure` : "") : "";
    } else if (press.edgeS !== null) {
      this.#draggedS = timeS;
    } else if (Math.abs(event.offsetX - press.x) >= CLICK_PIXELS) {
      this.#show(press.range[0] + this.#drawing.timeAt(press.x) - timeS, this.#lengthS);
    }
  }

  /** @param {PointerEvent} event */
  #released(event) {
    const press = this.#press;
    const timeS = Math.min(Math.max(this.range[0], Math.round(1000 * this.#drawing.timeAt(event.offsetX)) / 1000), this.range[1]);
    this.#press = this.#draggedS = null;
    if (press && Math.abs(event.offsetX - press.x) < CLICK_PIXELS) this.onClick(timeS, press.row);
    else if (press?.row && press.edgeS !== null) this.onDragEdge(press.row, press.edgeS, timeS);
  }
}
