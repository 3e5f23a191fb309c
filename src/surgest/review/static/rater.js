// Who is working, and what they may see. What is hidden is never sent to the page.

import { byId, control } from "./common.js";

export const role = /** @type {Role} */ (localStorage.getItem("role") ?? "first");
export const blind = !sessionStorage.getItem("showsOutcomes");
export const sight = `role=${role}&blind=${blind}`;

byId("who").innerHTML = `
  <label>Rater <input id="rater" maxlength="200" size="14" placeholder="your name"></label>
  <select id="role" aria-label="Working as">
    <option value="first">First rater, with the model</option>
    <option value="alone">First rater, without the model</option>
    <option value="second">Second rater, shown no other timeline</option>
  </select>
  <button id="outcomes" title="Knowing the outcome can bias your labels. Each save records whether you saw it."></button>`;

export const raterName = () => control("rater").value;

/** @param {string} caseId @param {boolean} isPhases */
export const timelineQuery = (caseId, isPhases) => `?case_id=${encodeURIComponent(caseId)}&phases=${isPhases}&role=${role}`;

/** All that this tab has shown of a case, now or earlier. @param {CaseData} data @returns {InView[]} */
export function inView(data) {
  const key = `sawModel ${data.case_id}`;
  if (data.predicted || data.correction?.seen.includes("model")) sessionStorage.setItem(key, "yes");
  return [...(sessionStorage.getItem(key) ? /** @type {const} */ (["model"]) : []), ...(sessionStorage.getItem("sawOutcomes") ? /** @type {const} */ (["outcome"]) : [])];
}

/** @param {CaseRow[]} cases Those that the page shows. */
export function showRater(cases) {
  if (cases.some((each) => Object.keys(each.outcomes).length)) sessionStorage.setItem("sawOutcomes", "yes");
  const nameKey = role === "second" ? "secondRater" : "firstRater";
  control("rater").value = localStorage.getItem(nameKey) ?? "";
  control("rater").oninput = () => localStorage.setItem(nameKey, raterName());
  control("role").value = role;
  control("role").onchange = () => {
    localStorage.setItem("role", control("role").value);
    location.reload();
  };
  byId("outcomes").textContent = blind ? "Show outcomes" : "Hide outcomes";
  byId("outcomes").onclick = () => {
    sessionStorage.setItem("showsOutcomes", blind ? "yes" : "");
    location.reload();
  };
}
