// The commands of a case's page, and its fields.

import { byId, control, element, secondsOf } from "./common.js";
import { labelKey, listenForKeys, showCommands } from "./keys.js";
import { role } from "./rater.js";

/** @typedef {import("./keys.js").Command} Command */
/** @typedef {import("./workbench.js").Workbench} Workbench */

const FINE_STEP_S = 0.1;

/** By the id of their place: each one's id, title, keys and work. @param {Workbench} bench @returns {Record<string, [string, string, string[], () => void][]>} */
function commandsOf(bench) {
  const { player, chart } = bench;
  return {
    starting: [["play", "Play or pause", ["Space"], () => player.toggle()]],
    playing: [
      ["slower", "Slower", ["<"], () => player.changeSpeed(-1)],
      ["faster", "Faster", [">"], () => player.changeSpeed(1)],
      ["frame-back", "Frame back", ["Shift+←"], () => player.stepFrames(-1)],
      ["frame-on", "Frame on", ["Shift+→"], () => player.stepFrames(1)],
      ["back", "0.1 s back", [","], () => player.seek(player.markedS - FINE_STEP_S)],
      ["forward", "0.1 s on", ["."], () => player.seek(player.markedS + FINE_STEP_S)],
      ["sound", "Sound on or off", [], () => (player.video.muted = !player.video.muted)],
    ],
    moving: [
      ["previous", "Previous gesture", ["←"], () => bench.stepGesture(false)],
      ["next", "Next gesture", ["→"], () => bench.stepGesture(true)],
      ["row-above", "Row above", ["↑"], () => bench.followRow(-1)],
      ["row-below", "Row below", ["↓"], () => bench.followRow(1)],
      ["uncertain", "Next uncertain", ["U"], () => bench.stepUncertain(true)],
      ["uncertain-before", "Previous uncertain", ["Shift+U"], () => bench.stepUncertain(false)],
      ["zoom-in", "Zoom in", ["+", "="], () => chart.zoom(0.5, player.timeS)],
      ["zoom-out", "Zoom out", ["-"], () => chart.zoom(2, player.timeS)],
      ["zoom-all", "Whole case", ["0"], () => chart.zoom(Infinity, player.timeS)],
    ],
    "at-playhead": [
      ["gap", "End with a gap", ["X"], () => bench.editor.endWithGap(player.markedS)],
      ["boundary", "Move nearest boundary here", ["B"], () => bench.editor.moveBoundary(player.markedS, player.markedS)],
      ["join", "Join at nearest boundary", ["Y"], () => bench.editor.joinAtBoundary(player.markedS)],
      ["split", "Split here", ["S"], () => bench.editor.split(player.markedS)],
      ["add", "Add in gap", ["A"], () => bench.editor.add(control("label").value, player.markedS)],
    ],
    "of-selected": [
      ["start-here", "Start here", ["["], () => bench.editor.moveEdge("start_s", player.markedS)],
      ["end-here", "End here", ["]"], () => bench.editor.moveEdge("end_s", player.markedS)],
      ["merge", "Merge with next", ["M"], () => bench.editor.merge()],
      ["remove", "Remove", ["Delete", "Backspace"], () => bench.remove()],
    ],
    saving: [
      ["save", "Save", ["Ctrl+S"], () => bench.saves.save()],
      ["undo", "Undo", ["Z", "Ctrl+Z"], () => bench.editor.undo()],
      ["redo", "Redo", ["Shift+Z", "Ctrl+Shift+Z", "Ctrl+Y"], () => bench.editor.redo()],
      ["discard", "Discard edits", [], () => bench.saves.discard()],
      ["download", "Download CSV", [], () => bench.saving.download()],
      ["save-anyway", "Save mine as the newest", [], () => bench.saves.save(true)],
    ],
  };
}

/** @param {CaseData} data */
function startingPoint({ correction, annotated, predicted, model_labelled }) {
  if (correction) return `Last saved by ${correction.author} on ${new Date(correction.saved_at).toLocaleString()}.`;
  if (annotated && predicted && !model_labelled) return "Saved with the model in view, this annotation will score no model and leave the annotated studies. To keep it a person's, choose “without the model” and open the case in a new tab.";
  if (annotated) return "Edits start from the annotation, whose file is never changed.";
  if (predicted) return "Edits start from the model's timeline. Saving takes all of it as checked, so watch every gesture.";
  return `Play the video, and press each gesture's key as it begins. ${role === "second" ? "No other timeline is shown." : "Time that you skip stays unlabelled."}`;
}

/** The labels of the timeline that is being edited. @param {Workbench} bench @returns {Command[]} */
function showLabels(bench) {
  const { editor, player } = bench;
  const commands = editor.data.labels.map(({ label, name, key }, index) => ({
    id: `label-${index}`,
    title: name,
    keys: key ? [labelKey(key)] : [],
    run: () => bench.attempt(() => editor.labelFrom(label, player.markedS, player.playing)),
  }));
  showCommands("labels", commands).forEach((button, index) => {
    button.prepend(element("span", { className: "swatch", style: `background: ${editor.data.labels[index].colour}` }));
  });
  byId("label").replaceChildren(...editor.data.labels.map(({ label, name }) => new Option(name, label)));
  control("track").value = editor.isPhases ? "phases" : "gestures";
  byId("editor-note").textContent = startingPoint(editor.data);
  return commands;
}

/** @param {Workbench} bench */
export function showControls(bench) {
  const fixed = Object.entries(commandsOf(bench)).flatMap(([place, rows]) => {
    const commands = rows.map(([id, title, keys, work]) => ({ id, title, keys, run: () => bench.attempt(work) }));
    showCommands(place, commands);
    return commands;
  });
  let labels = showLabels(bench);
  bench.onSwitch = () => (labels = showLabels(bench));
  listenForKeys(() => [...fixed, ...labels]);

  /** @param {string} id @param {(field: HTMLInputElement) => void} work */
  function onChange(id, work) {
    control(id).onfocus = () => bench.player.video.pause();
    control(id).onchange = () => bench.attempt(() => work(control(id)));
  }

  onChange("label", ({ value }) => bench.editor.selected >= 0 && bench.editor.relabel(value));
  onChange("start", ({ value }) => bench.editor.moveEdge("start_s", secondsOf(value)));
  onChange("end", ({ value }) => bench.editor.moveEdge("end_s", secondsOf(value)));
  onChange("track", (field) => {
    bench.edit(bench.savings.find(({ editor }) => editor.isPhases === (field.value === "phases"))?.editor);
    if (bench.editor.isPhases) bench.chart.zoom(Infinity, 0);
    field.blur();
  });
  // Chosen with the pointer, a label gives the keys back. Chosen by typing, it keeps them until Enter.
  let byPointer = false;
  for (const type of ["keydown", "blur", "pointerdown"]) control("label").addEventListener(type, () => (byPointer = type === "pointerdown"));
  control("label").addEventListener("change", () => byPointer && control("label").blur());
  Object.assign(control("slider"), { min: bench.chart.whole[0], max: bench.chart.whole[1] });
  control("slider").oninput = () => bench.jump(Math.round(1000 * control("slider").valueAsNumber) / 1000);
  control("rater").addEventListener("change", () => bench.saves.renamed());
  byId("tracks").hidden = bench.savings.length < 2;
}
