// What both pages use. Users' text only ever becomes a text node.

export const byId = (id) => document.getElementById(id);
export const percent = (share) => `${Math.round(100 * share)} %`;
export const query = (caseId) => `?case_id=${encodeURIComponent(caseId)}`;
export const trackQuery = (caseId, isPhases) => query(caseId) + (isPhases ? "&phases=true" : "");
export const caseLink = (caseId) => element("a", { href: `case.html${query(caseId)}` }, caseId);
export const notice = (text) => byId("notices").append(element("p", { className: "notice" }, text));

export const SIMULATED = "Simulated data: these cases, or the model that labelled them, come from a program. Nothing here is a finding about real surgery.";

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function clock(timeS, decimals = 0) {
  const rounded = Number(timeS.toFixed(decimals));
  const minutes = Math.floor(rounded / 60);
  const seconds = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return minutes < 60 ? `${minutes}:${seconds}` : `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${seconds}`;
}

export function outcomeText({ text, good }) {
  return good === null ? text : `${text} (${good ? "good" : "poor"})`;
}

export async function ask(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, body && post).catch(() => {
    throw new Error("surgest review is no longer running.");
  });
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({ detail: "The server refused. Open the address that surgest review printed." }));
  throw Object.assign(new Error(detail), { status: response.status });
}
