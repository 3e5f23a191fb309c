// The two plots of a feature: where the case lies among good and poor outcomes, and its surgeon's trend.

import { casePage, element } from "./common.js";

const FONT = { family: "system-ui, sans-serif", size: 12, color: "#1c1c24" };
const STILL = { displayModeBar: false, responsive: true };
const HEIGHT = 140;

/** @param {boolean | null} good */
const colourOf = (good) => (good === null ? "#999999" : good ? "#0077BB" : "#EE7733");

/** @param {boolean | null} good */
const symbolOf = (good) => (good === null ? "circle-open" : good ? "circle" : "x");

/** Plotly reads tags and entities in any text. @param {string} text */
const inert = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

/** @param {Feature} feature @param {number} value */
const scaled = (feature, value) => (feature.unit === "share" ? 100 * value : value);

/** @param {Feature} feature */
const axisOf = (feature) => ({ ticksuffix: { share: " %", seconds: " s", number: "" }[feature.unit], fixedrange: true, zeroline: false, automargin: true });

// It is large, and only feedback needs it.
export const loadPlotly = () => new Promise((onload) => document.head.append(element("script", { src: "plotly.js", onload })));

/** @param {HTMLElement} node @param {Feature} feature @param {Feedback} outcome */
export function drawStanding(node, feature, outcome) {
  const traces = [1, 0].map((group) => {
    const [spread, good] = [feature.spreads[group], outcome.good ? !group : null];
    const [lowerfence, q1, median, q3, upperfence] = spread.percentiles.map((each) => [scaled(feature, each)]);
    const y = [`${inert(outcome.groups[group])} (${spread.cases}) `];
    return { type: "box", orientation: "h", y, lowerfence, q1, median, q3, upperfence, marker: { color: colourOf(good) }, hoverinfo: "skip" };
  });
  const own = feature.value === null ? [] : [scaled(feature, feature.value)];
  const layout = {
    height: HEIGHT,
    margin: { l: 80, r: 24, t: 22, b: 24 },
    font: FONT,
    showlegend: false,
    xaxis: axisOf(feature),
    yaxis: { fixedrange: true, automargin: true },
    shapes: own.map((x) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color: "black", width: 3 } })),
    annotations: own.map((x) => ({ x, yref: "paper", y: 1, yanchor: "bottom", text: "This case", showarrow: false })),
  };
  Plotly.newPlot(node, traces, layout, STILL);
}

/** @param {HTMLElement} node @param {Feature} feature @param {Feedback} outcome @param {string} caseId */
export async function drawTrend(node, feature, { trend, by_date }, caseId) {
  const trace = {
    x: trend.map((each, index) => each.date ?? index + 1),
    y: trend.map(({ values }) => (feature.name in values ? scaled(feature, values[feature.name]) : null)),
    hovertext: trend.map((each) => inert([each.case_id, each.date].filter(Boolean).join(", "))),
    hoverinfo: "text",
    mode: "lines+markers",
    cliponaxis: false,
    line: { color: "#bbb", width: 1 },
    marker: {
      color: trend.map((each) => colourOf(each.good)),
      symbol: trend.map((each) => symbolOf(each.good)),
      size: trend.map((each) => (each.case_id === caseId ? 16 : 8)),
      opacity: 1,
    },
  };
  const [, y0, , y1] = (feature.good?.percentiles ?? []).map((each) => scaled(feature, each));
  const layout = {
    height: HEIGHT,
    margin: { l: 56, r: 24, t: 22, b: 24 },
    font: FONT,
    title: { text: `This surgeon's cases, ${by_date ? "by date" : "in the order of their ids"}`, font: { size: 12 }, y: 0.96 },
    xaxis: { fixedrange: true, showgrid: false, zeroline: false, showticklabels: by_date, automargin: true },
    yaxis: axisOf(feature),
    shapes: !feature.good ? [] : [{ type: "rect", layer: "below", xref: "paper", x0: 0, x1: 1, y0, y1, fillcolor: colourOf(true), opacity: 0.13, line: { width: 0 } }],
  };
  const plot = await Plotly.newPlot(node, [trace], layout, STILL);
  plot.on("plotly_click", ({ points }) => location.assign(casePage(trend[points[0].pointIndex].case_id)));
}
