// Changes to a timeline. Each returns a new list of gestures, or throws an error that says why it cannot.

const SHORTEST_S = 0.05;
const TOUCHING_S = 1e-6;

export const indexAt = (gestures, timeS) => gestures.findIndex((each) => each.start_s <= timeS && timeS < each.end_s);
const changed = (gesture, values) => ({ ...gesture, ...values, confidence: null });
const spanAt = (spans, timeS) => spans.find(([startS, endS]) => startS <= timeS && timeS < endS);
const spanOf = (spans, gesture) => spanAt(spans, (gesture.start_s + gesture.end_s) / 2);

export function relabel(gestures, index, label) {
  return gestures.with(index, changed(gestures[index], { label }));
}

// A neighbour that touches the edge, or that the edge runs into, moves with it.
export function moveEdge(gestures, index, edge, timeS, spans) {
  const [step, facing] = edge === "start_s" ? [-1, "end_s"] : [1, "start_s"];
  const [own, neighbour] = [gestures[index], gestures[index + step]];
  const [fromS, toS] = spanOf(spans, own);
  if (!(fromS <= timeS && timeS <= toS)) throw new Error("That time lies outside the part of the video under study.");
  let result = gestures.with(index, changed(own, { [edge]: timeS }));
  if (neighbour && (Math.abs(neighbour[facing] - own[edge]) < TOUCHING_S || step * (timeS - neighbour[facing]) > 0)) {
    result = result.with(index + step, changed(neighbour, { [facing]: timeS }));
  }
  if (result.some((each, place) => each !== gestures[place] && each.end_s - each.start_s < SHORTEST_S)) {
    throw new Error("That would leave nothing of a gesture. Merge or remove it instead.");
  }
  return result;
}

export function split(gestures, timeS) {
  const index = indexAt(gestures, timeS);
  const own = gestures[index];
  if (!own || Math.min(timeS - own.start_s, own.end_s - timeS) < SHORTEST_S) {
    throw new Error("Move the video into the gesture first, to where the second part begins.");
  }
  return gestures.toSpliced(index, 1, changed(own, { end_s: timeS }), changed(own, { start_s: timeS }));
}

export function merge(gestures, index, spans) {
  const [own, next] = gestures.slice(index);
  if (!next || spanOf(spans, own) !== spanOf(spans, next)) throw new Error("No gesture follows this one.");
  return gestures.toSpliced(index, 2, changed(own, { end_s: next.end_s }));
}

export function fillGap(gestures, timeS, label, spans) {
  const span = spanAt(spans, timeS);
  if (!span || indexAt(gestures, timeS) >= 0) throw new Error("Move the video to a time that has no label first.");
  const index = gestures.filter((each) => each.start_s < timeS).length;
  const [start_s, end_s] = [Math.max(span[0], gestures[index - 1]?.end_s ?? 0), Math.min(span[1], gestures[index]?.start_s ?? Infinity)];
  return gestures.toSpliced(index, 0, changed({ start_s, end_s, label }));
}
