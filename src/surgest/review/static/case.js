// The page of one case.

import { SIMULATED, byId, casePage, clock, element, messageOf, notice, outcomeText } from "./common.js";
import { showControls } from "./controls.js";
import { showFeedback } from "./feedback.js";
import { say } from "./messages.js";
import { blind, raterName, role, showRater, sight } from "./rater.js";
import { showRetraining } from "./retraining.js";
import { ask } from "./server.js";
import { Workbench } from "./workbench.js";

/** @param {CaseData} data */
function showFacts(data) {
  document.title = byId("title").textContent = `Case ${data.case_id}`;
  const facts = [["Site", data.site], ["Surgeon", data.surgeon], ["Length", clock(data.length_s)]];
  byId("facts").textContent = facts.filter(([, value]) => value).map((fact) => fact.join(": ")).join("  ·  ");
  for (const [name, cell] of Object.entries(data.outcomes)) {
    byId("facts").append(element("br"), `${name}: ${outcomeText(cell) || "not known"}. ${cell.note ?? ""}`);
  }
  if (data.simulated) notice(SIMULATED);
  if (data.unfamiliar && !data.warnings.some((each) => each.includes("unfamiliar"))) {
    notice("This video is unlike those that the model learned from. Do not trust its predicted timeline.");
  }
  if (data.model_labelled) notice("This case's annotation began as a model's timeline or was edited beside one, so it is left out of the studies of annotated timelines.");
  if (data.phases && !data.window.length) notice("No gesture of this case is studied, since its step is absent. If it is there, correct the phases and save.");
  [...data.notices, ...data.warnings].forEach(notice);
}

/** A case that was left unlabelled comes again only after all the others. @param {string} caseId The one that is open. */
async function openNext(caseId) {
  const key = `skipped ${role}`;
  for (const skipped of [[...JSON.parse(sessionStorage.getItem(key) ?? "[]"), caseId], [caseId]]) {
    /** @type {CaseList["queue"]} */
    const [next] = await ask(`queue?role=${role}`, skipped);
    if (!next) continue;
    sessionStorage.setItem(key, JSON.stringify(skipped));
    return location.assign(casePage(next.case_id));
  }
  throw new Error("No other video is waiting to be labelled.");
}

/** @param {CaseData} data */
async function showCase(data) {
  byId("case").hidden = false;
  const bench = new Workbench(data);
  showControls(bench);
  bench.goTo(bench.editor.data.window[0][0]);
  if (data.workspace && role === "first") showRetraining(() => bench.saves.showProposal(), (problem) => say(problem, true));
  await bench.saves.open();
  (function refresh() {
    requestAnimationFrame(refresh);
    bench.refresh();
  })();
  byId("case").dataset.ready = "yes";
  if (blind) return;
  showFeedback(data, (timeS) => {
    bench.goTo(timeS);
    // So that Space plays, and does not press the moment's button again.
    byId("viewer").focus();
  });
}

try {
  const caseId = new URLSearchParams(location.search).get("case_id") ?? "";
  /** @type {HTMLAnchorElement} */ (byId("list")).hash = sessionStorage.getItem("list") ?? "";
  byId("next-case").onclick = () => openNext(caseId).catch((error) => (byId("case").hidden ? notice : say)(messageOf(error)));
  showRater([]);
  /** @type {CaseData} */
  const data = await ask(`case?case_id=${encodeURIComponent(caseId)}&${sight}&rater=${encodeURIComponent(raterName())}`);
  showRater([data]);
  showFacts(data);
  if (data.window.length || data.phases) await showCase(data);
  else notice("This case has neither a video nor an annotation.");
} catch (error) {
  notice(messageOf(error));
}
