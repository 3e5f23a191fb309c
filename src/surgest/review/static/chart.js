// The zoomable timeline: rows of gestures over stacked probabilities.

import { byId, clock, percent } from "./common.js";
import { FONT, STILL, inert } from "./plots.js";

const MARGIN = { l: 84, r: 16, t: 4, b: 28 };
const ROW_PIXELS = 36;
const STACK_PIXELS = 120;
const TICK_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14400];
const CLICK_PIXELS = 4;

export class Chart {
  // `onClick` is given the time, and the row's title if a row was hit.
  constructor(data, onClick) {
    this.node = byId("chart");
    this.labels = new Map(data.labels.map((each) => [each.label, each]));
    const ends = ({ window }) => [window[0][0], window.at(-1)[1]];
    this.whole = ends(data.phases ?? data);
    this.first = data.window.length ? ends(data) : this.whole;
    this.stack = data.probabilities ? this.#stackTraces(data.probabilities) : [];
    this.rows = [];
    let pressedAt = null;
    this.node.addEventListener("pointerdown", (event) => {
      // Plotly keeps the focus from moving, which is what enters a typed time.
      document.activeElement.blur();
      pressedAt = event.clientX;
    }, true);
    // On the window, since Plotly covers the page while a button is down.
    addEventListener("pointerup", (event) => {
      const { left, top } = this.node.getBoundingClientRect();
      if (pressedAt !== null && Math.abs(event.clientX - pressedAt) < CLICK_PIXELS && event.clientX - left >= MARGIN.l) {
        onClick(this.#timeAt(event.clientX - left), this.rows[Math.floor((event.clientY - top - MARGIN.t) / ROW_PIXELS)]?.title);
      }
      pressedAt = null;
    }, true);
  }

  get range() {
    return this.node.layout?.xaxis.range ?? this.first;
  }

  async draw(rows) {
    const isFirst = !this.rows.length;
    this.rows = rows;
    const inner = ROW_PIXELS * rows.length + (this.stack.length ? STACK_PIXELS : 0);
    const rowsFrom = 1 - (ROW_PIXELS * rows.length) / inner;
    const layout = {
      height: inner + MARGIN.t + MARGIN.b,
      margin: { ...MARGIN, autoexpand: false },
      font: FONT,
      showlegend: false,
      barmode: "overlay",
      dragmode: "pan",
      hovermode: "closest",
      xaxis: { range: [...this.range], minallowed: this.whole[0], maxallowed: this.whole[1], anchor: "free", position: 0, zeroline: false, showgrid: false, ticks: "outside", ...this.#ticks() },
      yaxis: { domain: [rowsFrom, 1], range: [rows.length - 0.5, -0.5], fixedrange: true, zeroline: false, showgrid: false, tickvals: rows.map((_, index) => index), ticktext: rows.map((row) => `${row.title} `) },
      yaxis2: { domain: [0, Math.max(0.01, rowsFrom - 0.03)], range: [0, 1], fixedrange: true, showgrid: false, tickvals: [0.5], ticktext: ["Model's <br>chances "] },
    };
    await Plotly.react(this.node, [...this.stack, ...rows.map((row, index) => this.#rowTrace(row, index))], layout, { ...STILL, scrollZoom: true, doubleClick: false, showTips: false });
    if (isFirst) this.node.on("plotly_relayout", (change) => "xaxis.tickvals" in change || this.#retick());
  }

  zoom(factor, aroundS) {
    const lengthS = Math.min(Math.max(2, factor * (this.range[1] - this.range[0])), this.whole[1] - this.whole[0]);
    const fromS = Math.min(Math.max(this.whole[0], aroundS - lengthS / 2), this.whole[1] - lengthS);
    Plotly.relayout(this.node, { "xaxis.range": [fromS, fromS + lengthS] });
  }

  reveal(timeS) {
    const within = ([fromS, toS]) => fromS <= timeS && timeS <= toS;
    if (within(this.whole) && !within(this.range)) this.zoom(1, timeS);
  }

  // These two move at every frame, so they lie over the chart and are not drawn by it.
  mark(timeS, title, gesture) {
    const [first, last] = this.range.map((each) => this.#pixelAt(each));
    const at = this.#pixelAt(timeS);
    Object.assign(byId("playhead").style, { left: `${at}px`, display: first <= at && at <= last ? "" : "none" });
    const [left, right] = gesture ? [Math.max(first, this.#pixelAt(gesture.start_s)), Math.min(last, this.#pixelAt(gesture.end_s))] : [0, 0];
    const top = MARGIN.t + ROW_PIXELS * (this.rows.findIndex((row) => row.title === title) + 0.1);
    Object.assign(byId("selection").style, { left: `${left}px`, width: `${right - left}px`, top: `${top}px`, height: `${0.8 * ROW_PIXELS}px`, display: right > left ? "" : "none" });
  }

  #pixelsPerSecond() {
    return (this.node.clientWidth - MARGIN.l - MARGIN.r) / (this.range[1] - this.range[0]);
  }

  #pixelAt(timeS) {
    return MARGIN.l + (timeS - this.range[0]) * this.#pixelsPerSecond();
  }

  #timeAt(pixel) {
    return Math.min(this.range[1], this.range[0] + (pixel - MARGIN.l) / this.#pixelsPerSecond());
  }

  #ticks() {
    const [fromS, toS] = this.range;
    const stepS = TICK_STEPS_S.find((each) => (toS - fromS) / each <= 10) ?? TICK_STEPS_S.at(-1);
    const tickvals = Array.from({ length: 12 }, (_, index) => (Math.ceil(fromS / stepS) + index) * stepS);
    return { tickvals, ticktext: tickvals.map((each) => clock(each)) };
  }

  #retick() {
    const { tickvals, ticktext } = this.#ticks();
    Plotly.relayout(this.node, { "xaxis.tickvals": tickvals, "xaxis.ticktext": ticktext });
  }

  #rowTrace({ gestures, editor }, index) {
    const about = (each) => editor.about(each);
    return {
      type: "bar",
      orientation: "h",
      width: 0.8,
      y: gestures.map(() => index),
      base: gestures.map((each) => each.start_s),
      x: gestures.map((each) => each.end_s - each.start_s),
      // The white edge shows a gesture apart from its own repeat.
      marker: { color: gestures.map((each) => about(each).colour), line: { color: "white", width: gestures.length > 300 ? 0.3 : 1 } },
      hovertext: gestures.map((each) => inert(about(each).name) + (each.confidence === null ? "" : `, ${percent(each.confidence)} sure`)),
      hoverinfo: "text",
      // Phases are long, and take the same colours as gestures, so each bears its name.
      ...(editor.isPhases && { text: gestures.map((each) => inert(about(each).name)), textposition: "inside", insidetextanchor: "middle", textangle: 0 }),
    };
  }

  #stackTraces({ labels, stretches }) {
    // Each stretch ends at zero, so that time outside the window stays empty.
    const x = stretches.flatMap((each) => each.edges_s);
    let below = x.map(() => 0);
    return labels.map((label, index) => {
      const own = stretches.flatMap((each) => [...each.values[index], 0]);
      below = below.map((value, place) => value + own[place]);
      const fill = { fill: index ? "tonexty" : "tozeroy", fillcolor: this.labels.get(label)?.colour };
      return { x, y: below, yaxis: "y2", mode: "lines", line: { width: 0, shape: "hv" }, hoverinfo: "skip", ...fill };
    });
  }
}
