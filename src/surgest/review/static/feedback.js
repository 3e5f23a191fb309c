// Where the case stands among good and poor outcomes, and its surgeon's trend.

import { byId, clock, element, query } from "./common.js";
import { FONT, STILL, inert } from "./plots.js";

const COLOURS = { true: "#0077BB", false: "#EE7733", null: "#999999" };
const SYMBOLS = { true: "circle", false: "x", null: "circle-open" };
const HEIGHT = 140;

const scaled = (feature, value) => (feature.unit === "share" ? 100 * value : value);
const axisOf = (feature) => ({ ticksuffix: { share: " %", seconds: " s", number: "" }[feature.unit], fixedrange: true, zeroline: false });

function drawStanding(node, feature) {
  const traces = [false, true].map((good) => {
    const [lowerfence, q1, median, q3, upperfence] = feature[good ? "good" : "poor"].percentiles.map((each) => [scaled(feature, each)]);
    const y = [`${good ? "Good" : "Poor"} (${feature[good ? "good" : "poor"].cases}) `];
    return { type: "box", orientation: "h", y, lowerfence, q1, median, q3, upperfence, marker: { color: COLOURS[good] }, hoverinfo: "skip" };
  });
  const layout = { height: HEIGHT, margin: { l: 80, r: 24, t: 22, b: 24 }, font: FONT, showlegend: false, xaxis: axisOf(feature), yaxis: { fixedrange: true } };
  if (feature.value !== null) {
    const x = scaled(feature, feature.value);
    layout.shapes = [{ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color: "black", width: 3 } }];
    layout.annotations = [{ x, yref: "paper", y: 1, yanchor: "bottom", text: "This case", showarrow: false }];
  }
  Plotly.newPlot(node, traces, layout, STILL);
}

async function drawTrend(node, feature, { trend, by_date }, caseId) {
  const trace = {
    x: trend.map((each, index) => each.date ?? index + 1),
    y: trend.map(({ values }) => (feature.name in values ? scaled(feature, values[feature.name]) : null)),
    hovertext: trend.map((each) => inert(each.case_id)),
    hoverinfo: "text",
    mode: "lines+markers",
    line: { color: "#bbb", width: 1 },
    marker: { color: trend.map((each) => COLOURS[each.good]), symbol: trend.map((each) => SYMBOLS[each.good]), size: trend.map((each) => (each.case_id === caseId ? 16 : 8)), opacity: 1 },
  };
  const [, y0, , y1] = feature.good.percentiles.map((each) => scaled(feature, each));
  const layout = {
    height: HEIGHT,
    margin: { l: 56, r: 12, t: 22, b: 24 },
    font: FONT,
    title: { text: `This surgeon's cases, ${by_date ? "by date" : "in the order of their ids"}`, font: { size: 12 }, y: 0.96 },
    xaxis: { fixedrange: true, showgrid: false, zeroline: false, showticklabels: by_date },
    yaxis: axisOf(feature),
    shapes: [{ type: "rect", layer: "below", xref: "paper", x0: 0, x1: 1, y0, y1, fillcolor: COLOURS.true, opacity: 0.13, line: { width: 0 } }],
  };
  await Plotly.newPlot(node, [trace], layout, STILL);
  node.on("plotly_click", ({ points }) => location.assign(`case.html${query(trend[points[0].pointIndex].case_id)}`));
}

function showFeature(feature, outcome, caseId, show) {
  const moments = (feature.moments ?? []).map(([startS]) => element("button", { onclick: () => show(startS) }, clock(startS)));
  const [standing, trend] = [element("div"), element("div")];
  const words = element(
    "div", {},
    element("h3", {}, feature.title),
    element("p", {}, `${feature.text} `, element("small", {}, feature.association)),
    element("div", { className: "controls moments" }, moments.length ? "See it at" : feature.moments ? "It does not occur in this case." : "It is a figure of the whole case.", ...moments),
  );
  byId("feedback").append(element("div", { className: "feature" }, words, standing, trend));
  drawStanding(standing, feature);
  if (outcome.trend.length > 1) drawTrend(trend, feature, outcome, caseId);
}

// `show` takes the video to a time.
export function showFeedback({ feedback, case_id }, show) {
  const section = byId("feedback");
  const withFeatures = feedback.filter((each) => each.features.length);
  for (const outcome of withFeatures) {
    const source = outcome.timelines === "predicted" ? "the model's timelines, so a correction does not change them at once" : "annotated timelines, as of the last run";
    section.append(
      element("h2", {}, `This case beside the cohort: ${outcome.outcome}`),
      element("p", {}, `Good means that ${outcome.good}, and poor that ${outcome.poor}. These are associations: they do not show that operating differently would change the outcome.`),
      element("p", {}, element("small", {}, `The features that differ most between the two, from ${source}. A box holds the usual range, the middle half of cases, and its whiskers eight in ten.`,
        outcome.trend.length > 1 ? " In the surgeon's trend, a blue dot is a good outcome, an orange cross a poor one, and the large mark this case; the band is the usual range of good outcomes." : "")),
    );
    for (const feature of outcome.features) showFeature(feature, outcome, case_id, show);
  }
  if (!withFeatures.length) {
    section.append(element("h2", {}, "This case beside the cohort"), element("p", {}, "There is no comparison. It takes a timeline that can be trusted, and an outcome with at least five good and five poor cases."));
  }
}
