// The page that lists the cases, and says which to label next.

import { SIMULATED, byId, element, messageOf, notice } from "./common.js";
import { role, showRater, sight } from "./rater.js";
import { showRetraining } from "./retraining.js";
import { ask } from "./server.js";
import { caseLink, showTable } from "./table.js";

async function showList() {
  /** @type {CaseList} */
  const list = await ask(`cases?${sight}`);
  byId("title").textContent = `Cases in ${list.name}`;
  byId("reports").hidden = !list.has_reports;
  byId("notices").replaceChildren();
  [...(list.simulated ? [SIMULATED] : []), ...list.notices].forEach(notice);
  const yardsticks = list.cases.flatMap((each) => Object.entries(each.outcomes).flatMap(([name, { note }]) => (note ? [`${name}: ${note}`] : [])));
  byId("yardsticks").replaceChildren(...[...new Set(yardsticks)].map((text) => element("p", {}, text)));
  showRater(list.cases);
  showTable(list.cases);
  byId("queue-note").textContent = list.queue.length ? "" : "No video is waiting to be labelled.";
  byId("queue").replaceChildren(...list.queue.map((each) => element("li", {}, caseLink(each.case_id), element("br"), element("small", {}, each.why))));
  return list;
}

try {
  if ((await showList()).workspace && role === "first") showRetraining(showList);
} catch (error) {
  notice(messageOf(error));
}
