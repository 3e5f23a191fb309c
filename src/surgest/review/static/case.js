// The page of one case: it ties the video, the chart, the editor and the keys together.

import { Chart } from "./chart.js";
import { SIMULATED, ask, byId, clock, element, notice, outcomeText, percent, query } from "./common.js";
import { Editor } from "./editor.js";
import * as edits from "./edits.js";
import { showFeedback } from "./feedback.js";
import { Player } from "./player.js";

const UNCERTAIN_BELOW = 0.7;
const FINE_STEP_S = 0.1;
const KEYS = {
  ArrowLeft: "previous", ArrowRight: "next", u: "uncertain", U: "uncertain-before", " ": "play", ",": "back", ".": "forward",
  "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", 0: "zoom-all",
  "[": "start-here", "]": "end-here", s: "split", m: "merge", a: "add", z: "undo",
};

function showFacts(data) {
  document.title = byId("title").textContent = `Case ${data.case_id}`;
  const outcomes = Object.entries(data.outcomes).map(([name, each]) => [name, outcomeText(each)]);
  const facts = [["Site", data.site], ["Surgeon", data.surgeon], ["Length", clock(data.length_s)], ...outcomes];
  byId("facts").textContent = facts.filter(([, value]) => value).map((fact) => fact.join(": ")).join("  ·  ");
  if (data.simulated) notice(SIMULATED);
  if (data.unfamiliar && !data.warnings.length) notice("This video is unlike those that the model learned from. Do not trust its predicted timeline.");
  if (data.model_labelled) notice("This case's annotation began as a model's timeline, so it is left out of the studies of annotated timelines.");
  data.warnings.forEach(notice);
  for (const { label, name, colour } of data.labels) {
    byId("key").append(element("span", {}, element("span", { className: "swatch", style: `background: ${colour}` }), name));
  }
}

function showCase(data) {
  const player = new Player();
  const editors = {
    ...(data.phases && { phases: new Editor(data.phases, true, data.workspace, draw) }),
    ...(data.window.length && { gestures: new Editor(data, false, data.workspace, draw) }),
  };
  const chart = new Chart(data, clicked);
  let editor;
  let spans;
  // The gesture in the editor is the one at this time. It stays while the video is stepped, to look for its edges.
  let selectedS = data.window[0]?.[0] ?? 0;
  let shown;
  const selected = () => edits.indexAt(editor.gestures, selectedS);

  const rows = () => Object.values(editors).flatMap((each) => each.rows);

  function edit(chosen) {
    if (chosen === editor) return;
    [editor, spans, shown] = [chosen, chosen.data.window, null];
    byId("track").value = editor.isPhases ? "phases" : "gestures";
    editor.show();
    player.open(editor.query, editor.data.has_video);
  }

  function draw() {
    shown = null;
    chart.draw(rows());
  }

  function goTo(timeS) {
    player.seek(timeS);
    selectedS = timeS + 1e-6;
    chart.reveal(timeS);
  }

  // A second click on a gesture goes to that very time, as does a click on the probabilities.
  function clicked(timeS, title) {
    const { gestures = [], editor: own = editor } = rows().find((row) => row.title === title) ?? {};
    edit(own);
    const index = edits.indexAt(gestures, timeS);
    if (index < 0 && title) goTo(timeS);
    else if (!title || index === edits.indexAt(gestures, player.timeS)) player.seek(timeS);
    else goTo(gestures[index].start_s);
    if (title) selectedS = timeS;
  }

  function step(gestures, forward) {
    const nowS = player.timeS;
    const next = forward ? gestures.find((each) => each.start_s > nowS) : gestures.findLast((each) => each.end_s <= nowS);
    if (next) goTo(next.start_s);
  }

  function editSelected(change) {
    editor.apply((gestures) => {
      if (selected() < 0) throw new Error("Click a gesture first.");
      const edited = change(gestures, selected());
      const own = edited.length < gestures.length ? gestures[selected()] : edited[selected()];
      selectedS = (own.start_s + own.end_s) / 2;
      return edited;
    });
  }

  function refresh() {
    const timeS = player.timeS;
    if (player.playing) {
      selectedS = timeS;
      chart.reveal(timeS);
    }
    const gesture = editor.gestures[selected()];
    chart.mark(timeS, editor.editedRow, gesture);
    const now = rows().map(({ title, gestures, editor: owner }) => {
      const own = gestures[edits.indexAt(gestures, timeS)];
      return `${title}: ${own ? owner.about(own).name : "no label"}${own && title === "Predicted" ? `, ${percent(own.confidence)} sure` : ""}`;
    });
    const text = [clock(timeS, 1), ...now].join("  ·  ");
    if (byId("now").textContent !== text) byId("now").textContent = text;
    if (gesture !== shown) {
      shown = gesture;
      if (gesture) byId("label").value = gesture.label;
      for (const edge of ["start", "end"]) Object.assign(byId(edge), { value: gesture ? Number(gesture[`${edge}_s`].toFixed(2)) : "", disabled: !gesture });
    }
    requestAnimationFrame(refresh);
  }

  const uncertain = (data.predicted ?? []).filter((each) => each.confidence < UNCERTAIN_BELOW);
  const moveEdge = (edge, timeS) => editSelected((gestures, index) => edits.moveEdge(gestures, index, edge, timeS, spans));
  const actions = {
    previous: () => step(editor.gestures, false),
    next: () => step(editor.gestures, true),
    uncertain: () => step(uncertain, true),
    "uncertain-before": () => step(uncertain, false),
    play: () => player.toggle(),
    back: () => player.seek(player.markedS - FINE_STEP_S),
    forward: () => player.seek(player.markedS + FINE_STEP_S),
    "zoom-in": () => chart.zoom(0.5, player.timeS),
    "zoom-out": () => chart.zoom(2, player.timeS),
    "zoom-all": () => chart.zoom(Infinity, player.timeS),
    "start-here": () => moveEdge("start_s", player.markedS),
    "end-here": () => moveEdge("end_s", player.markedS),
    split: () => { selectedS = player.markedS; editor.apply((gestures) => edits.split(gestures, selectedS)); },
    merge: () => editSelected((gestures, index) => edits.merge(gestures, index, spans)),
    add: () => { selectedS = player.timeS; editor.apply((gestures) => edits.fillGap(gestures, selectedS, byId("label").value, spans)); },
    remove: () => editSelected((gestures, index) => gestures.toSpliced(index, 1)),
    undo: () => editor.undo(),
    save: () => editor.save(),
  };
  for (const [id, action] of Object.entries(actions)) byId(id)?.addEventListener("click", action);
  // Controls give up the focus, or Space would press a button again and the other keys would do nothing.
  addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
  for (const id of ["label", "start", "end"]) {
    byId(id).onfocus = () => player.video.pause();
    byId(id).onkeydown = ({ key, target }) => key === "Enter" && target.blur();
  }
  player.onScrub = (timeS) => chart.reveal((selectedS = timeS));
  const onChange = (id, action) => (byId(id).onchange = ({ target }) => { action(target); if (id === "label") target.blur(); });
  onChange("label", ({ value }) => selected() >= 0 && editSelected((gestures, index) => edits.relabel(gestures, index, value)));
  onChange("track", (target) => { edit(editors[target.value]); if (editor.isPhases) actions["zoom-all"](); target.blur(); });
  onChange("start", ({ valueAsNumber }) => moveEdge("start_s", valueAsNumber));
  onChange("end", ({ valueAsNumber }) => moveEdge("end_s", valueAsNumber));
  addEventListener("keydown", (event) => {
    const withCommand = (event.ctrlKey && !event.altKey) || event.metaKey || (event.altKey && event.key.startsWith("Arrow"));
    const isOwn = event.target.matches("input, select") || (event.key === " " && event.target.matches("video, :focus-visible:is(button)"));
    if (!(event.key in KEYS) || isOwn || (withCommand && event.key !== "z")) return;
    event.preventDefault();
    actions[KEYS[event.key]]();
  }, true);

  byId("uncertain").disabled = !uncertain.length;
  byId("uncertain").title = `${uncertain.length} predicted gesture(s) are less than ${percent(UNCERTAIN_BELOW)} sure. Shift+U goes back.`;
  byId("tracks").hidden = Object.keys(editors).length < 2;
  edit(editors.gestures ?? editors.phases);
  player.seek(selectedS);
  draw();
  refresh();
  showFeedback(data, (timeS) => {
    goTo(timeS);
    scrollTo({ top: 0 });
  });
}

try {
  const data = await ask(`case${query(new URLSearchParams(location.search).get("case_id"))}`);
  showFacts(data);
  byId("case").hidden = !data.window.length && !data.phases;
  if (data.phases && !data.window.length) notice("No gesture of this case is studied, since its step is absent. If it is there, correct the phases.");
  if (data.window.length || data.phases) showCase(data);
  else notice("This case has neither a video nor an annotation.");
} catch (error) {
  notice(error.message);
}
