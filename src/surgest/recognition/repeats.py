"""Boundaries between a gesture and its own repeat, which no score on the grid can see."""

from collections.abc import Collection
from itertools import pairwise

from surgest.core.timeline import TIME_TOLERANCE_S, Timeline

TOLERANCE_S = 0.5


def repeat_boundaries(timeline: Timeline, labels: Collection[str]) -> list[float]:
    """Return the times at which a gesture gives way to its repeat, or the middle of a short pause between them."""
    return [
        (earlier.end_s + later.start_s) / 2
        for earlier, later in pairwise(timeline)
        if earlier.label == later.label and later.label in labels and later.start_s - earlier.end_s <= 2 * TOLERANCE_S
    ]


def count_matches(true_s: list[float], predicted_s: list[float]) -> int:
    """Return the most pairs within the tolerance, from ascending times, with no boundary used twice."""
    matches = true = predicted = 0
    while true < len(true_s) and predicted < len(predicted_s):
        lag_s = predicted_s[predicted] - true_s[true]
        if abs(lag_s) <= TOLERANCE_S + TIME_TOLERANCE_S:
            matches, true, predicted = matches + 1, true + 1, predicted + 1
        elif lag_s > 0:
            true += 1
        else:
            predicted += 1
    return matches
