// The page of one case.

import { SIMULATED, byId, casePage, clock, comparePage, element, messageOf, notice, outcomeText } from "./common.js";
import { showControls } from "./controls.js";
import { showFeedback } from "./feedback.js";
import { say } from "./messages.js";
import { showRetraining } from "./retraining.js";
import { ask } from "./server.js";
import { showVisitor, sight, task } from "./visitor.js";
import { Workbench } from "./workbench.js";

const EVENTS = ["keydown", "click", "pointermove", "pointerup", "wheel", "input", "change", "resize", "play", "seeking", "seeked"];
const IDLE_MS = 200;
const TITLES = { label: "Case", adjudicate: "Adjudicate case", relabel: "Relabel case" };
const NONE_WAITS = { label: "No other video is waiting to be labelled.", adjudicate: "No other case is waiting to be adjudicated.", relabel: "No other case is waiting to be relabelled." };

/** @param {CaseData} data */
function showFacts(data) {
  document.title = byId("title").textContent = `${TITLES[data.task]} ${data.case_id}`;
  const raters = data.raters.map(([name, state]) => `${name} (${state})`).join(", ");
  const facts = [["Site", data.site], ["Surgeon", data.surgeon], ["Length", clock(data.length_s)], ["Raters", raters]];
  byId("facts").textContent = facts.filter(([, value]) => value).map((fact) => fact.join(": ")).join("  ·  ");
  for (const name of data.surgeon && data.has_reports ? data.surgeon.split("|") : []) {
    byId("facts").append("  ·  ", element("a", { href: `surgeon.html?${new URLSearchParams({ name })}` }, `Feedback for ${name}`));
  }
  if (data.can_compare) byId("facts").append("  ·  ", element("a", { href: casePage(data.case_id, "adjudicate") }, "Compare the raters"));
  if (data.task === "label" && !data.visitor.is_rater) byId("facts").append("  ·  ", element("a", { href: comparePage(data.case_id) }, "Side by side"));
  for (const [name, cell] of Object.entries(data.outcomes)) {
    byId("facts").append(element("br"), `${name}: ${outcomeText(cell) || "not known"}. ${cell.note ?? ""}`);
  }
  if (data.simulated) notice(SIMULATED);
  if (data.unfamiliar && !data.warnings.some((each) => each.includes("unfamiliar"))) {
    notice("This video is unlike those that the model learned from. Do not trust its predicted timeline.");
  }
  const [first, gestures] = [data.timelines.at(0), data.timelines.find((each) => each.kind === "gestures")];
  if (gestures?.annotated && gestures.from_model && !data.visitor.is_surgeon) notice("This case's annotation began as a model's timeline or was edited beside one, so it is left out of the studies of annotated timelines.");
  if (first?.kind === "phases" && !data.length_s) notice("No gesture of this case is studied, since its step is absent. If it is there, correct the phases and save.");
  [...data.notices, ...data.warnings].forEach(notice);
}

/** A case that was skipped comes again only after all the others. @param {string} caseId The one that is open. @param {Task} ofTask */
async function openNext(caseId, ofTask) {
  const key = `skipped ${ofTask}`;
  for (const skipped of [[...JSON.parse(sessionStorage.getItem(key) ?? "[]"), caseId], [caseId]]) {
    /** @type {Queued[]} */
    const [next] = await ask(`queue?task=${ofTask}`, skipped);
    if (!next) continue;
    sessionStorage.setItem(key, JSON.stringify(skipped));
    return location.assign(casePage(next.case_id, ofTask));
  }
  throw new Error(NONE_WAITS[ofTask]);
}

/** Draws at every frame while the video moves, after anything that the user does, and else now and then. @param {HTMLVideoElement} video @param {() => void} draw */
function keepDrawn(video, draw) {
  let requested = 0;
  function frame() {
    requested = 0;
    draw();
    if (!video.paused || video.seeking) request();
  }
  const request = () => void (requested ||= requestAnimationFrame(frame));
  for (const type of EVENTS) addEventListener(type, request, true);
  setInterval(request, IDLE_MS);
  frame();
}

/** @param {CaseData} data */
async function showCase(data) {
  byId("case").hidden = false;
  const bench = new Workbench(data);
  const showButtons = showControls(bench, () => openNext(data.case_id, data.task));
  bench.goTo(Number(new URLSearchParams(location.search).get("at_s")) || bench.editor.data.window[0][0]);
  if (data.workspace && data.visitor.leads && data.task === "label") showRetraining(() => bench.saves.showProposal(), (problem) => say(problem, true));
  const hasSpoken = data.visitor.is_surgeon || (await bench.saves.open());
  if (bench.questions.apply && !hasSpoken) bench.questions.step(true, -1);
  keepDrawn(bench.player.video, () => {
    bench.refresh();
    showButtons();
  });
  byId("case").dataset.ready = "yes";
  showFeedback(data, (timeS) => {
    bench.goTo(timeS);
    // So that Space plays, and does not press the moment's button again.
    byId("viewer").focus();
  });
}

try {
  const caseId = new URLSearchParams(location.search).get("case_id") ?? "";
  /** @type {HTMLAnchorElement} */ (byId("list")).hash = sessionStorage.getItem("list") ?? "";
  /** @param {Task} ofTask */
  const offerNext = (ofTask) => (byId("next-case").onclick = () => openNext(caseId, ofTask).catch((error) => (byId("case").hidden ? notice : say)(messageOf(error))));
  offerNext(task);
  byId("next-case").hidden = false;
  /** @type {CaseData} */
  const data = await ask(`case?case_id=${encodeURIComponent(caseId)}&${sight}`);
  offerNext(data.task);
  showVisitor(data, [data]);
  showFacts(data);
  if (data.timelines.length) await showCase(data);
  else notice("This case has neither a video nor an annotation.");
} catch (error) {
  notice(messageOf(error));
}
