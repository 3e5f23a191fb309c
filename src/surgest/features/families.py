"""The feature families. Each yields (name, value) in an order that follows from the labels alone.

A statistic that is undefined is NaN, never zero.
"""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from surgest.core.timeline import TIME_TOLERANCE_S
from surgest.features.sequence import GestureSequence
from surgest.features.settings import FeatureFamily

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
    yield from _by_label("count", labels, np.bincount(case.labels, minlength=len(labels)))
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
    totals_s = np.bincount(case.labels, durations_s, minlength=len(labels))
    yield from _by_label("time_share", labels, shares_of(totals_s, totals_s.sum()))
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
    # Counts grow with a case's length, so they are kept out of `frequency`, to which users limit a model against that.
    "structure": "n_gestures|count_.+|n_unique|n_changes|entropy|transition_entropy",
    "sequence": "(2gram|3gram|trans)_.+",
    "dwell": "dwell_.+",
    "duration": "(duration|dur|time_share)_.+",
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


def summarise(values_s: np.ndarray) -> dict[str, float]:
    """Return a sample's summaries, with the SD and the bias-corrected skewness and kurtosis as pandas defines them."""
    summary = dict.fromkeys(("mean", "std", "min", "max", "median", "skew", "kurt"), math.nan)
    ordered = sorted(values_s.tolist())
    n = len(ordered)
    if n == 0:
        return summary
    mean = math.fsum(ordered) / n
    summary.update(mean=mean, min=ordered[0], max=ordered[-1], median=(ordered[n // 2] + ordered[~(n // 2)]) / 2)
    if n == 1:
        return summary
    # Equal times differ in their last digits after subtraction, and the shape of that noise means nothing.
    if ordered[-1] - ordered[0] < 5 * TIME_TOLERANCE_S:
        return summary | {"std": 0.0}
    m2, m3, m4 = (math.fsum((value - mean) ** power for value in ordered) / n for power in (2, 3, 4))
    summary["std"] = math.sqrt(m2 * n / (n - 1))
    if n > 2:
        summary["skew"] = m3 / m2**1.5 * math.sqrt(n * (n - 1)) / (n - 2)
    if n > 3:
        summary["kurt"] = ((n + 1) * (m4 / m2**2 - 3) + 6) * (n - 1) / ((n - 2) * (n - 3))
    return summary


def entropy_bits(counts: np.ndarray) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(shares @ np.log2(1 / shares)) if len(shares) else math.nan


def shares_of(counts: np.ndarray, totals: np.ndarray | float) -> np.ndarray:
    return np.divide(counts, totals, out=np.full(np.shape(counts), np.nan), where=np.asarray(totals) > 0)
