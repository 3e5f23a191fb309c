// Changes to a timeline. Each returns a new list of gestures, or throws an error that says why it cannot.

export const SHORTEST_S = 0.05;
const TOUCHING_S = 1e-6;
// The label of time on which the raters disagree, as adjudication.py has it.
export const UNDECIDED = "";
// A consensus is drafted in whole milliseconds.
const ROUNDING_S = 0.002;
export const OUTSIDE = "That time lies outside the part of the video under study.";

/** @param {Gesture[]} gestures @param {number} timeS */
export const indexAt = (gestures, timeS) => gestures.findIndex((each) => each.start_s <= timeS + TOUCHING_S && timeS + TOUCHING_S < each.end_s);

/** @param {Gesture} gesture */
export const middleOf = (gesture) => (gesture.start_s + gesture.end_s) / 2;

/** @param {Gesture} gesture @param {Partial<Gesture>} values @returns {Gesture} */
const changed = (gesture, values) => ({ ...gesture, ...values, confidence: null });

/** @param {Span[]} spans @param {number} timeS */
function spanAt(spans, timeS) {
  const span = spans.find(([startS, endS]) => startS <= timeS + TOUCHING_S && timeS < endS);
  if (!span) throw new Error(OUTSIDE);
  return span;
}

/** How far a gesture may grow. @param {Gesture[]} gestures @param {number} index @param {Span[]} spans */
export function limitOf(gestures, index, spans) {
  return Math.min(spanAt(spans, gestures[index].start_s)[1], gestures[index + 1]?.start_s ?? Infinity);
}

/** @param {Gesture[]} gestures @param {number} index @param {Partial<Gesture>} values */
export function change(gestures, index, values) {
  return gestures.with(index, changed(gestures[index], values));
}

/**
 * A neighbour that touches the edge, or that the edge runs into, moves with it.
 * @param {Gesture[]} gestures @param {number} index @param {Edge} edge @param {number} timeS @param {Span[]} spans
 */
export function moveEdge(gestures, index, edge, timeS, spans) {
  /** @type {[number, Edge]} */
  const [step, facing] = edge === "start_s" ? [-1, "end_s"] : [1, "start_s"];
  const [own, neighbour] = [gestures[index], gestures[index + step]];
  const [fromS, toS] = spanAt(spans, middleOf(own));
  if (!(fromS <= timeS && timeS <= toS)) throw new Error(OUTSIDE);
  let result = change(gestures, index, { [edge]: timeS });
  if (neighbour && (Math.abs(neighbour[facing] - own[edge]) < TOUCHING_S || step * (timeS - neighbour[facing]) > 0)) {
    result = change(result, index + step, { [facing]: timeS });
  }
  if (result.some((each, place) => each !== gestures[place] && each.end_s - each.start_s < SHORTEST_S - TOUCHING_S)) {
    throw new Error("That would leave nothing of a gesture. Merge or remove it instead.");
  }
  return result;
}

/** Of two that touch, it is the earlier one's end. @param {Gesture[]} gestures @param {number} timeS */
export function nearestEdge(gestures, timeS) {
  /** @type {{ index: number, edge: Edge, distanceS: number }} */
  let nearest = { index: -1, edge: "end_s", distanceS: Infinity };
  gestures.forEach((gesture, index) => {
    for (const edge of /** @type {const} */ (["start_s", "end_s"])) {
      const distanceS = Math.abs(gesture[edge] - timeS);
      if (distanceS < nearest.distanceS - TOUCHING_S) nearest = { index, edge, distanceS };
    }
  });
  return nearest;
}

/** @param {Gesture[]} gestures @param {number} timeS */
export function split(gestures, timeS) {
  const index = indexAt(gestures, timeS);
  const own = gestures[index];
  if (!own || Math.min(timeS - own.start_s, own.end_s - timeS) < SHORTEST_S - TOUCHING_S) {
    throw new Error("Move the video into the gesture first, to where the second part begins.");
  }
  return gestures.toSpliced(index, 1, changed(own, { end_s: timeS }), changed(own, { start_s: timeS }));
}

/** @param {Gesture[]} gestures @param {number} index @param {Span[]} spans */
export function merge(gestures, index, spans) {
  const [own, next] = [gestures[index], gestures[index + 1]];
  if (!own || !next || spanAt(spans, middleOf(own)) !== spanAt(spans, middleOf(next))) throw new Error("No gesture follows this one.");
  return gestures.toSpliced(index, 2, changed(own, { end_s: next.end_s }));
}

/**
 * The shortest gesture that there can be, in a gap.
 * @param {Gesture[]} gestures @param {number} timeS @param {string} label @param {Span[]} spans
 */
export function begin(gestures, timeS, label, spans) {
  if (indexAt(gestures, timeS) >= 0) throw new Error("Move the video to a time that has no label first.");
  const index = gestures.findLastIndex((each) => each.start_s < timeS) + 1;
  const start_s = Math.max(timeS, spanAt(spans, timeS)[0], gestures[index - 1]?.end_s ?? 0);
  const result = gestures.toSpliced(index, 0, { start_s, end_s: start_s + SHORTEST_S, label, confidence: null });
  if (result[index].end_s > limitOf(result, index, spans)) throw new Error("There is no room for a gesture here.");
  return result;
}

/** The gestures of another timeline that lie in the time of this one. @param {Gesture[]} other @param {Gesture} own */
export const versionOf = (other, own) => other.filter((each) => each.end_s > own.start_s + ROUNDING_S && each.start_s < own.end_s - ROUNDING_S);

/**
 * Puts another timeline in the place of one gesture. Where that runs on across an edge, it joins the neighbour.
 * @param {Gesture[]} gestures @param {number} index @param {Gesture[]} other
 */
export function take(gestures, index, other) {
  const [before, own, after] = [gestures[index - 1], gestures[index], gestures[index + 1]];
  const version = versionOf(other, own);
  const [first, last] = [version.at(0), version.at(-1)];
  const joinsBefore = first && first.start_s < own.start_s - ROUNDING_S && before?.label === first.label && before.end_s > own.start_s - ROUNDING_S;
  const joinsAfter = last && last.end_s > own.end_s + ROUNDING_S && after?.label === last.label && after.start_s < own.end_s + ROUNDING_S;
  const [fromS, toS] = [(joinsBefore ? before : own).start_s, (joinsAfter ? after : own).end_s];
  const taken = version.map((each) =>
    changed(each, { start_s: each.start_s < own.start_s + ROUNDING_S ? fromS : each.start_s, end_s: each.end_s > own.end_s - ROUNDING_S ? toS : each.end_s }),
  );
  return gestures.toSpliced(joinsBefore ? index - 1 : index, 1 + Number(Boolean(joinsBefore)) + Number(Boolean(joinsAfter)), ...taken);
}

/** Gives a track an entry over just this time or, if it has any there, takes that time out of them. @param {Gesture[]} entries @param {Gesture} over */
export function toggle(entries, over) {
  const inside = versionOf(entries, over);
  const cut = entries.flatMap((each) => {
    if (each.end_s <= over.start_s || each.start_s >= over.end_s) return [each];
    return [changed(each, { end_s: over.start_s }), changed(each, { start_s: over.end_s })].filter((part) => part.end_s - part.start_s > SHORTEST_S);
  });
  return (inside.length ? cut : [...cut, over]).sort((one, other) => one.start_s - other.start_s);
}
