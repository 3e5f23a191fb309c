// Who is working, and what they may see. What is hidden is never sent to the page.

import { byId, control } from "./common.js";

export const role = /** @type {Role} */ (localStorage.getItem("role") ?? "first");
export const blind = role !== "first" || !sessionStorage.getItem("showsOutcomes");
export const sight = `role=${role}&blind=${blind}`;

byId("who").innerHTML = `
  <label>Rater <input id="rater" maxlength="200" size="14" placeholder="your name"></label>
  <select id="role" aria-label="Working as">
    <option value="first">First rater, with the model</option>
    <option value="alone">First rater, without the model</option>
    <option value="second">Second rater, shown no other timeline</option>
  </select>
  <button id="outcomes" title="Knowing the outcome can bias your labels. Each save records whether you saw it."></button>`;

// A name counts once it is entered, and not at each letter.
const nameKey = role === "second" ? "secondRater" : "firstRater";
let name = localStorage.getItem(nameKey) ?? "";
export const raterName = () => name;

/** @param {string} one @param {string} other */
export const isSameRater = (one, other) => one.trim().toLowerCase() === other.trim().toLowerCase();

/** @param {string} caseId @param {boolean} isPhases */
export const timelineQuery = (caseId, isPhases) => `?case_id=${encodeURIComponent(caseId)}&phases=${isPhases}&role=${role}`;

/** All that this tab has shown of a timeline, now or earlier. @param {import("./editor.js").Editor} editor @returns {InView[]} */
export function inView({ data, isPhases, stored }) {
  const key = `sawModel ${isPhases ? "phases " : ""}${data.case_id}`;
  // The model's phases have no row of their own.
  if ((isPhases ? stored === data.predicted : data.predicted) || data.correction?.seen.includes("model")) sessionStorage.setItem(key, "yes");
  return [...(sessionStorage.getItem(key) ? /** @type {const} */ (["model"]) : []), ...(sessionStorage.getItem("sawOutcomes") ? /** @type {const} */ (["outcome"]) : [])];
}

/** @param {CaseRow[]} cases Those that the page shows. */
export function showRater(cases) {
  if (cases.some((each) => Object.keys(each.outcomes).length)) sessionStorage.setItem("sawOutcomes", "yes");
  control("rater").value = name;
  control("rater").onchange = () => localStorage.setItem(nameKey, (name = control("rater").value));
  control("role").value = role;
  control("role").onchange = () => {
    localStorage.setItem("role", control("role").value);
    location.reload();
  };
  byId("outcomes").hidden = role !== "first";
  byId("outcomes").textContent = blind ? "Show outcomes" : "Hide outcomes";
  byId("outcomes").onclick = () => {
    sessionStorage.setItem("showsOutcomes", blind ? "yes" : "");
    location.reload();
  };
}
