// The lead's page: the people and their links, dealing the cases, and everyone's progress.

import { showAgreement } from "./agreement.js";
import { byId, control, element, messageOf, notice, row } from "./common.js";
import { ask } from "./server.js";

/** @type {State[]} */
const STATES = ["to do", "in progress", "to adjudicate", "finished"];
const REFRESH_MS = 10_000;

/** @type {TeamData} */
let team;

/** Does it, says in a place what came of it, and shows the team anew. @param {string} place @param {() => Promise<(Node | string)[]>} work */
async function attempt(place, work) {
  try {
    Object.assign(byId(place), { className: "" }).replaceChildren(...(await work()));
    await showTeam();
  } catch (error) {
    Object.assign(byId(place), { className: "problem", textContent: messageOf(error) });
  }
}

/** @param {string} name @param {string} role */
async function newLink(name, role) {
  const { token } = await ask("link", { name, role });
  const link = element("input", { id: "link", readOnly: true, ariaLabel: `${name}'s link`, value: new URL(`${token}/`, team.url ?? new URL("..", location.href)).href });
  const copy = element("button", { onclick: () => navigator.clipboard.writeText(link.value).then(() => (copy.textContent = "Copied")) }, "Copy");
  return [`Send ${name} this link privately. It is shown only now, and any earlier one has stopped working.`, element("span", { className: "controls" }, link, copy)];
}

/** @param {Member} person */
function personRow({ name, role, has_link, cases, saved_at }) {
  /** @param {string} title @param {() => Promise<(Node | string)[]>} work */
  const button = (title, work) => element("button", { id: `${title} ${name}`, ariaLabel: `${title}: ${name}`, onclick: () => attempt("link-note", work) }, title);
  const revoke = () => ask("revoke", { name }).then(() => [`${name}'s link has stopped working. Deal again to pass their unfinished cases on.`]);
  const buttons = [button(has_link ? "New link" : "Make link", () => newLink(name, role ?? "rater")), ...(has_link ? [button("Revoke", revoke)] : [])];
  const counts = STATES.filter((state) => state !== "to adjudicate").map((state) => String(cases[state] ?? 0));
  const title = role ? `${team.roles[role]}${has_link ? "" : ", revoked"}` : "No link";
  return row(name, title, ...counts, saved_at ? new Date(saved_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "", element("span", { className: "controls" }, ...buttons));
}

/** A box keeps its tick when they are shown anew. @param {string} id @param {[value: string, title: string, isTicked: boolean][]} choices */
function showBoxes(id, choices) {
  const before = new Map([...byId(id).querySelectorAll("input")].map((box) => [box.value, box.checked]));
  const boxes = choices.map(([value, title, isTicked]) => element("label", {}, element("input", { id: `${id} ${value}`, type: "checkbox", value, checked: before.get(value) ?? isTicked }), ` ${title}`));
  byId(id).replaceChildren(...boxes);
}

/** @param {string} id */
const ticked = (id) => [...byId(id).querySelectorAll("input")].filter((box) => box.checked).map((box) => box.value);

async function showTeam() {
  const [before, now] = [JSON.stringify(team), await ask("team")];
  if (JSON.stringify((team = now)) === before) return;
  const focused = document.activeElement?.id;
  byId("progress-of-cases").textContent = `Cases: ${STATES.map((state) => `${team.cases[state] ?? 0} ${state}`).join(", ")}. Only finished ones are studied.`;
  byId("people").replaceChildren(...team.people.map(personRow));
  byId("people-table").hidden = !team.people.length;
  if (!before) {
    byId("surgeon-names").append(...team.surgeons.map((name) => new Option(name)));
    byId("new-role").append(...Object.entries(team.roles).map(([role, title]) => new Option(title, role)));
    [control("share").valueAsNumber, control("times").valueAsNumber] = [Number((100 * team.last_deal.share).toFixed(4)), team.last_deal.times];
    byId("new-person").hidden = false;
  }
  const raters = team.people.filter((each) => each.is_rater && each.has_link);
  showBoxes("raters", raters.map(({ name }) => [name, name, true]));
  showBoxes("kinds", Object.entries(team.kinds).map(([kind, title]) => [kind, title, team.last_deal.kinds.includes(kind)]));
  byId("dealing").hidden = !raters.length;
  if (focused) document.getElementById(focused)?.focus();
}

/** @param {string} id Of a form. @param {string} place @param {() => Promise<(Node | string)[]>} work */
function onSubmit(id, place, work) {
  byId(id).onsubmit = (event) => {
    event.preventDefault();
    attempt(place, work);
  };
}

onSubmit("new-person", "link-note", async () => {
  const said = await newLink(control("new-name").value.trim(), control("new-role").value);
  control("new-name").value = "";
  return said;
});
onSubmit("new-track", "deal-note", async () => {
  const { kind } = await ask("track", { label: control("track-name").value });
  await showTeam();
  [control(`kinds ${kind}`).checked, control("track-name").value] = [true, ""];
  return [];
});
onSubmit("deal", "deal-note", async () => {
  byId("deal-note").textContent = "Dealing.";
  return [await ask("deal", { raters: ticked("raters"), kinds: ticked("kinds"), share: control("share").valueAsNumber / 100, times: control("times").valueAsNumber })];
});

try {
  await showTeam();
  // A server that is restarting is asked again at the next turn.
  setInterval(() => document.hidden || showTeam().catch(() => {}), REFRESH_MS);
  showAgreement(await ask("agreement"));
} catch (error) {
  notice(messageOf(error));
}
