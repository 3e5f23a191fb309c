"""The feature families. Each yields (name, value) in an order that follows from the labels alone."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from surgest.features.sequence import GestureSequence
from surgest.features.settings import FeatureFamily
from surgest.features.statistics import entropy_bits, shares_of, summarise

Features = Iterator[tuple[str, float]]

DECAY_HALF_LIFE_S = 60.0


def frequency(case: GestureSequence, labels: Sequence[str]) -> Features:
    counts = np.bincount(case.labels, minlength=len(labels))
    yield from _by_label("freq", labels, shares_of(counts, counts.sum()))
    decay = 0.5 ** ((case.ends_s.max(initial=0) - case.ends_s) / DECAY_HALF_LIFE_S)
    yield from _by_label("decay_count", labels, np.bincount(case.labels, decay, minlength=len(labels)))


def temporal(case: GestureSequence, labels: Sequence[str]) -> Features:
    yield "span_s", case.span_s
    yield "gesture_rate", len(case.labels) / case.span_s
    last_ends_s = np.full(len(labels), np.nan)
    np.fmax.at(last_ends_s, case.labels, case.ends_s)
    yield from _by_label("time_since_last", labels, case.ends_s.max(initial=0) - last_ends_s)


def structure(case: GestureSequence, labels: Sequence[str]) -> Features:
    pairs = _pair_counts(case, len(labels))
    yield "n_gestures", len(case.labels)
    yield "n_unique", len(np.unique(case.labels))
    yield "n_changes", pairs.sum() - pairs.trace()
    yield "entropy", entropy_bits(np.bincount(case.labels))
    yield "transition_entropy", max(entropy_bits(pairs.ravel()) - entropy_bits(pairs.sum(axis=1)), 0.0)


def dwell(case: GestureSequence, labels: Sequence[str]) -> Features:
    for statistic, value in summarise(case.dwells_s()).items():
        yield f"dwell_{statistic}", value
    for index, label in enumerate(labels):
        for statistic, value in summarise(case.dwells_s(index)).items():
            yield f"dwell_before_{statistic}_{label}", value


def duration(case: GestureSequence, labels: Sequence[str]) -> Features:
    durations_s = case.ends_s - case.starts_s
    for statistic, value in (summarise(durations_s) | {"sum": durations_s.sum()}).items():
        yield f"duration_{statistic}", value
    for index, label in enumerate(labels):
        of_label_s = durations_s[case.labels == index]
        for statistic, value in (summarise(of_label_s) | {"sum": of_label_s.sum()}).items():
            yield f"dur_{statistic}_{label}", value


def run_length(case: GestureSequence, labels: Sequence[str]) -> Features:
    run_labels, lengths = case.runs()
    longest = np.zeros(len(labels))
    np.maximum.at(longest, run_labels, lengths)
    yield from _by_label("max_run", labels, longest)
    gestures, runs = (np.bincount(each, minlength=len(labels)) for each in (case.labels, run_labels))
    yield from _by_label("avg_run", labels, shares_of(gestures, runs))


FAMILIES = (frequency, temporal, structure, dwell, duration, run_length)
# The names of each family's features. Those of `sequence` are the n-grams and transitions.
NAMES: dict[FeatureFamily, str] = {
    "frequency": "(freq|decay_count)_.+",
    "temporal": "span_s|gesture_rate|time_since_last_.+",
    "structure": "n_gestures|n_unique|n_changes|entropy|transition_entropy",
    "sequence": "(2gram|3gram|trans)_.+",
    "dwell": "dwell_.+",
    "duration": "(duration|dur)_.+",
    "run_length": "(max|avg)_run_.+",
    "phases": "phase_duration_.+",
    "motion": "motion_.+",
    "tracks": "track_.+",
}


@cache
def family_of(feature: str) -> FeatureFamily | None:
    return next((family for family, pattern in NAMES.items() if re.fullmatch(pattern, feature)), None)


def _by_label(prefix: str, labels: Sequence[str], values: np.ndarray) -> Features:
    return zip((f"{prefix}_{label}" for label in labels), values.tolist(), strict=True)


def _pair_counts(case: GestureSequence, n_labels: int) -> np.ndarray:
    counts = np.zeros((n_labels, n_labels), dtype=int)
    np.add.at(counts, tuple(case.ngrams(2).T), 1)
    return counts
