// The table of cases. Its filters and order live in the address, and the way back from a case keeps them.

import { byId, casePage, clock, element, outcomeText, percent } from "./common.js";

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: CaseRow) => string | number | null} value
 * @property {(row: CaseRow) => Node | string} [show]
 * @property {(row: CaseRow) => string} [group] For its filter.
 */

const ROWS_AT_ONCE = 100;
const state = new URLSearchParams(location.hash.slice(1));
const collator = new Intl.Collator(undefined, { numeric: true });

/** @param {CaseRow[]} cases @returns {Column[]} */
function columnsOf(cases) {
  /** @param {string} title @param {(row: CaseRow) => string} text @returns {Column} */
  const plain = (title, text) => ({ title, value: (each) => text(each) || null, group: text });
  /** @type {Column[]} */
  const columns = [
    { title: "Case", value: (each) => each.case_id, show: (each) => element("a", { href: casePage(each.case_id, each.state === "to adjudicate" ? "adjudicate" : "label") }, each.case_id) },
    { title: "Raters' code", value: (each) => each.code || null },
    plain("Site", (each) => each.site),
    plain("Surgeon", (each) => each.surgeon),
    ...[...new Set(cases.flatMap((each) => Object.keys(each.outcomes)))].map((name) => /** @type {Column} */ ({
      title: name,
      value: (each) => each.outcomes[name]?.value ?? null,
      show: (each) => element("span", { title: each.outcomes[name].note ?? "" }, outcomeText(each.outcomes[name])),
      group: (each) => ({ true: "good", false: "poor" })[String(each.outcomes[name]?.good)] ?? (each.outcomes[name]?.text ? "known" : "not known"),
    })),
    { title: "Length", value: (each) => each.length_s || null, show: (each) => clock(each.length_s) },
    {
      title: "Confidence",
      value: (each) => each.confidence,
      show: (each) => (each.unfamiliar ? "unfamiliar video" : percent(each.confidence)),
      group: ({ confidence }) => (confidence === null ? "" : confidence < 0.7 ? "below 70 %" : confidence < 0.85 ? "70 to 85 %" : "85 % or more"),
    },
    plain("Timeline", (each) => each.timeline),
    { title: "Raters", value: ({ raters }) => raters.map(([name, state]) => `${name}${state === "finished" ? " ✓" : state === "in progress" ? " …" : ""}`).join(", ") || null },
    plain("State", (each) => (each.draft ? "unsaved draft" : each.state)),
  ];
  return columns.filter((column, index) => !index || cases.some((each) => column.value(each) !== null));
}

/** @param {CaseRow[]} cases @param {Column[]} columns */
function chosenCases(cases, columns) {
  const sought = (state.get("find") ?? "").toLowerCase();
  const filtered = columns.filter((column) => state.get(`only ${column.title}`));
  const chosen = cases.filter(
    (each) => [each.case_id, each.code, ...each.raters.map(([name]) => name)].some((text) => text.toLowerCase().includes(sought)) && filtered.every((column) => column.group?.(each) === state.get(`only ${column.title}`)),
  );
  const { value } = columns.find((column) => column.title === state.get("sort")) ?? columns[0];
  const sign = state.get("down") ? -1 : 1;
  return chosen.sort((one, other) => {
    const [a, b] = [value(one), value(other)];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return sign * (typeof a === "number" ? a - Number(b) : collator.compare(a, String(b)));
  });
}

/** @param {CaseRow[]} cases */
export function showTable(cases) {
  const columns = columnsOf(cases);
  /** @param {string} title */
  const isSortedBy = (title) => title === (state.get("sort") ?? "Case");

  function draw(limit = ROWS_AT_ONCE) {
    const chosen = chosenCases(cases, columns);
    /** @param {Column} column @param {CaseRow} each */
    const cell = (column, each) => element("td", {}, column.value(each) === null ? "" : (column.show?.(each) ?? String(column.value(each))));
    byId("rows").replaceChildren(...chosen.slice(0, limit).map((each) => element("tr", {}, ...columns.map((column) => cell(column, each)))));
    byId("count").textContent = `Showing ${Math.min(limit, chosen.length)} of ${chosen.length} cases.`;
    Object.assign(byId("more"), { hidden: chosen.length <= limit, onclick: () => draw(limit + 4 * ROWS_AT_ONCE) });
    headers.forEach((header, index) => {
      header.ariaSort = isSortedBy(columns[index].title) ? (state.get("down") ? "descending" : "ascending") : null;
    });
    sessionStorage.setItem("list", String(state));
  }

  /** @param {Record<string, string>} values */
  function change(values) {
    for (const [key, value] of Object.entries(values)) state.set(key, value);
    history.replaceState(null, "", `#${state}`);
    draw();
  }

  const headers = columns.map(({ title }) => {
    const onclick = () => change({ sort: title, down: isSortedBy(title) && !state.get("down") ? "1" : "" });
    return element("th", {}, element("button", { onclick }, title));
  });
  const selects = columns.flatMap(({ title, group }) => {
    const chosen = state.get(`only ${title}`);
    const groups = [...new Set([...(group ? cases.map(group) : []), chosen ?? ""])].filter(Boolean).sort(collator.compare);
    const select = element("select", { ariaLabel: title }, new Option("all", ""), ...groups.map((each) => new Option(each, each, false, each === chosen)));
    select.onchange = () => change({ [`only ${title}`]: select.value });
    return groups.length > 1 || chosen ? [element("label", {}, `${title} `, select)] : [];
  });
  const find = element("input", { type: "search", placeholder: "Find a case", ariaLabel: "Find a case", value: state.get("find") ?? "" });
  find.oninput = () => change({ find: find.value });
  byId("filters").replaceChildren(find, ...selects);
  byId("head").replaceChildren(element("tr", {}, ...headers));
  draw();
}
