// The list of cases. Its filters and order live in the address, so that Back returns to them.

import { SIMULATED, ask, byId, caseLink, clock, element, notice, outcomeText, percent } from "./common.js";

const ROWS_AT_ONCE = 100;
const state = new URLSearchParams(location.hash.slice(1));
const collator = new Intl.Collator(undefined, { numeric: true });

function columnsOf(cases) {
  const plain = (title, key) => ({ title, value: (each) => each[key] || null, group: (each) => each[key] });
  const outcomes = [...new Set(cases.flatMap((each) => Object.keys(each.outcomes)))].map((name) => ({
    title: name,
    value: (each) => each.outcomes[name]?.value ?? null,
    show: (each) => outcomeText(each.outcomes[name]),
    group: (each) => ({ true: "good", false: "poor" })[each.outcomes[name]?.good] ?? "not known",
  }));
  const confidence = {
    title: "Confidence",
    value: (each) => each.confidence,
    show: (each) => (each.unfamiliar ? "unfamiliar video" : percent(each.confidence)),
    group: ({ confidence }) => (confidence === null ? "" : confidence < 0.7 ? "below 70 %" : confidence < 0.85 ? "70 to 85 %" : "85 % or more"),
  };
  return [
    { title: "Case", value: (each) => each.case_id, show: (each) => caseLink(each.case_id) },
    plain("Site", "site"),
    plain("Surgeon", "surgeon"),
    ...outcomes,
    { title: "Length", value: (each) => each.length_s || null, show: (each) => clock(each.length_s) },
    confidence,
    plain("Timeline", "timeline"),
  ].filter((column) => cases.some((each) => column.value(each) !== null));
}

function chosenCases(cases, columns) {
  const sought = (state.get("find") ?? "").toLowerCase();
  const filters = columns.map((column, index) => [column, state.get(index)]).filter(([, group]) => group);
  const chosen = cases.filter(
    (each) => each.case_id.toLowerCase().includes(sought) && filters.every(([column, group]) => column.group?.(each) === group),
  );
  const { value } = columns[state.get("sort")] ?? columns[0];
  const sign = state.get("down") ? -1 : 1;
  return chosen.sort((one, other) => {
    const [a, b] = [value(one), value(other)];
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (typeof a === "number" ? a - b : collator.compare(a, b));
  });
}

function showCases(cases) {
  const columns = columnsOf(cases);

  function draw(limit = ROWS_AT_ONCE) {
    const chosen = chosenCases(cases, columns);
    const cell = (column, each) => element("td", {}, column.value(each) === null ? "" : (column.show ?? column.value)(each));
    byId("rows").replaceChildren(...chosen.slice(0, limit).map((each) => element("tr", {}, ...columns.map((column) => cell(column, each)))));
    byId("count").textContent = `Showing ${Math.min(limit, chosen.length)} of ${chosen.length} cases.`;
    Object.assign(byId("more"), { hidden: chosen.length <= limit, onclick: () => draw(limit + 4 * ROWS_AT_ONCE) });
    headers.forEach((header, index) => {
      header.ariaSort = index === Number(state.get("sort")) ? (state.get("down") ? "descending" : "ascending") : null;
    });
  }

  function change(values) {
    for (const [key, value] of Object.entries(values)) state.set(key, value);
    history.replaceState(null, "", `#${state}`);
    draw();
  }

  const headers = columns.map(({ title }, index) => {
    const onclick = () => change({ sort: index, down: index === Number(state.get("sort")) && !state.get("down") ? "1" : "" });
    return element("th", {}, element("button", { onclick }, title));
  });
  const selects = columns.flatMap((column, index) => {
    const groups = [...new Set(column.group ? cases.map(column.group) : [])].filter(Boolean).sort(collator.compare);
    const options = [new Option("all", ""), ...groups.map((group) => new Option(group, group, false, group === state.get(index)))];
    const select = element("select", { ariaLabel: column.title, onchange: () => change({ [index]: select.value }) }, ...options);
    return groups.length > 1 || state.get(index) ? [element("label", {}, `${column.title} `, select)] : [];
  });
  const find = element("input", { type: "search", placeholder: "Find a case", value: state.get("find") ?? "" });
  find.oninput = () => change({ find: find.value });
  byId("filters").append(find, ...selects);
  byId("head").append(element("tr", {}, ...headers));
  draw();
}

try {
  const { name, workspace, simulated, cases, queue } = await ask("cases");
  byId("title").textContent = `Cases in ${name}`;
  byId("reports").hidden = !workspace;
  if (simulated) notice(SIMULATED);
  showCases(cases);
  byId("queue-note").textContent = queue.length ? "The model is likely to learn most from these:" : "No video is waiting to be annotated.";
  byId("queue").append(...queue.map((each) => element("li", {}, caseLink(each.case_id), element("br"), element("small", {}, each.why))));
} catch (error) {
  notice(error.message);
}
