"""The stretches of a timeline that a feature is made of."""

import math
from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from surgest.core.steps import UNCERTAIN_BELOW
from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import TIME_TOLERANCE_S, Gesture, Span, Timeline, Window
from surgest.features.wording import Wording


def counted_parts(timeline: Timeline, taxonomy: Taxonomy, window: Window, first_s: float | None) -> list[Timeline]:
    """Return for each span of the window the gestures that features count."""
    parts, left_s = [], first_s or math.inf
    for span in window:
        counted = [each for each in timeline.within([span]) if each.label not in taxonomy.excluded]
        if counted and left_s > 0:
            parts.append(timeline.within([Span(counted[0].start_s, min(span.end_s, counted[0].start_s + left_s))]))
            left_s -= counted[-1].end_s - counted[0].start_s
    return parts


def is_of_moments(feature: str, wording: Wording) -> bool:
    """Return whether a feature is made of stretches that can be watched, and not of the case as a whole."""
    return bool(wording.labels(feature)) or _statistic(feature) in ("max", "min")


def moments_of(feature: str, parts: Sequence[Timeline], taxonomy: Taxonomy) -> list[Span] | None:
    """Return each occurrence of the feature's labels or the one that sets it, or None if it is of the whole case."""
    if not is_of_moments(feature, wording := Wording(taxonomy)):
        return None
    labels, words, statistic = wording.labels(feature), feature.split("_"), _statistic(feature)
    runs = [run for part in parts for run in _runs(feature, labels, part.gestures, taxonomy)]
    if feature.startswith("max_run_"):
        runs = sorted(runs, key=len)[-1:]
    moments = [Span(run[0].start_s, run[-1].start_s if words[0] == "dwell" else run[-1].end_s) for run in runs]
    if statistic in ("max", "min"):
        by_length = sorted(moments, key=lambda span: span.end_s - span.start_s)
        return by_length[-1:] if statistic == "max" else by_length[:1]
    return moments[-1:] if feature.startswith("time_since_last_") else moments


def trusted_moments(moments: Sequence[Span], gestures: Sequence[Gesture], annotated: Timeline | None) -> list[Span]:
    """Return the moments in which the model is sure of every gesture, and no annotation mostly contradicts one."""
    others = annotated.gestures if annotated else ()

    def is_doubtful(gesture: Gesture) -> bool:
        against_s = sum(
            min(each.end_s, gesture.end_s) - max(each.start_s, gesture.start_s)
            for each in _overlapping(others, gesture.start_s, gesture.end_s)
            if each.label != gesture.label
        )
        is_unsure = gesture.confidence is not None and gesture.confidence < UNCERTAIN_BELOW
        return is_unsure or against_s > gesture.duration_s / 2

    doubtful = [each for each in gestures if is_doubtful(each)]
    return [moment for moment in moments if not _overlapping(doubtful, *moment)]


def _statistic(feature: str) -> str:
    kind, *words = feature.replace("dwell_before_", "dwell_", 1).split("_")
    return words[0] if words and kind in ("dur", "duration", "dwell") else ""


def _overlapping(gestures: Sequence[Gesture], start_s: float, end_s: float) -> Sequence[Gesture]:
    first = bisect(gestures, start_s + TIME_TOLERANCE_S, key=lambda each: each.end_s)
    return gestures[first : bisect(gestures, end_s - TIME_TOLERANCE_S, key=lambda each: each.start_s)]


def _runs(
    feature: str, labels: tuple[str, ...], gestures: Sequence[Gesture], taxonomy: Taxonomy
) -> Iterator[Sequence[Gesture]]:
    counted = [each for each in gestures if (each.label in labels if labels else each.label not in taxonomy.excluded)]
    if len(labels) > 1:
        slices = (gestures[start : start + len(labels)] for start in range(len(gestures)))
        yield from (run for run in slices if tuple(each.label for each in run) == labels)
    elif feature.startswith(("max_run_", "avg_run_")):
        yield from (list(run) for label, run in groupby(gestures, lambda each: each.label) if label in labels)
    else:
        yield from pairwise(counted) if feature.startswith("dwell_") else zip(counted)
