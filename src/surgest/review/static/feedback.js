// Where the case stands among good and poor outcomes, in words and plots.

import { byId, clock, element } from "./common.js";
import { drawStanding, drawTrend, loadPlotly } from "./plots.js";

const TREND_KEY = " In the surgeon's trend, a blue dot is a good outcome, an orange cross a poor one, and the large mark this case; the band is the usual range of good outcomes.";
const UNJUDGED_KEY = " In the surgeon's trend, the large mark is this case.";

/** @param {Feature} feature @param {(timeS: number) => void} show */
function momentsOf({ moments, doubtful_moments }, show) {
  if (!moments) return ["It is a figure of the whole case."];
  const doubtful = doubtful_moments ? [element("small", {}, `${doubtful_moments} that the model is unsure of, or that the annotation contradicts, ${doubtful_moments === 1 ? "is" : "are"} not offered.`)] : [];
  const buttons = moments.map(([startS]) => element("button", { onclick: () => show(startS) }, clock(startS)));
  return buttons.length ? ["See it at", ...buttons, ...doubtful] : doubtful.length ? doubtful : ["It does not occur in this case."];
}

/** @param {Feature} feature @param {Feedback} outcome @param {string} caseId @param {(timeS: number) => void} show */
function showFeature(feature, outcome, caseId, show) {
  const [standing, trend] = [element("div"), element("div")];
  const words = element(
    "div", {},
    element("h3", {}, feature.title),
    element("p", {}, `${feature.text} `, element("small", {}, feature.association)),
    element("div", { className: "controls moments" }, ...momentsOf(feature, show)),
  );
  byId("feedback").append(element("div", { className: "feature" }, words, standing, trend));
  if (feature.spreads.length) drawStanding(standing, feature, outcome);
  if (outcome.trend.length > 1) drawTrend(trend, feature, outcome, caseId);
}

/** @param {CaseData} data @param {(timeS: number) => void} show Takes the video to a time. */
export async function showFeedback({ feedback, case_id }, show) {
  const section = byId("feedback");
  if (!feedback.length) {
    const why = "There is no comparison. It takes a timeline that can be trusted, and a study of an outcome.";
    return section.append(element("h2", {}, "This case beside the cohort"), element("p", {}, why));
  }
  if (feedback.some((each) => each.features.length)) await loadPlotly();
  for (const outcome of feedback) {
    section.append(element("h2", {}, `This case beside the cohort: ${outcome.title}`), element("p", {}, outcome.summary));
    if (!outcome.features.length) continue;
    const source = outcome.timelines === "predicted" ? "the model's timelines, so a correction does not change them at once" : "annotated timelines, as of the last run";
    const how = `The figures are from ${source}. A box holds the usual range, the middle half of cases, and its whiskers eight in ten.`;
    section.append(element("p", {}, element("small", {}, how, outcome.trend.length < 2 ? "" : outcome.good ? TREND_KEY : UNJUDGED_KEY)));
    for (const feature of outcome.features) showFeature(feature, outcome, case_id, show);
  }
}
