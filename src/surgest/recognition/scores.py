"""Comparing timelines: frame accuracy, Edit and segmental F1 as MS-TCN defines them (Abu Farha and Gall, 2019)."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from surgest.core.errors import InputError
from surgest.core.grid import UNLABELLED, check_rate, first_sample_from, label_indices
from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import Timeline
from surgest.core.wording import counted
from surgest.stats.agreement import kappa, pair_counts

logger = logging.getLogger(__name__)

OVERLAPS = {"f1_10": 0.1, "f1_25": 0.25, "f1_50": 0.5}


class Segments(NamedTuple):
    """Half-open intervals in time order, as three arrays (n,)."""

    starts: np.ndarray
    ends: np.ndarray
    labels: np.ndarray

    @classmethod
    def from_runs(cls, labels: np.ndarray) -> "Segments":
        """Return the runs of one label in label indices (n,). Unlabelled samples make no segment."""
        starts = np.flatnonzero(np.diff(labels, prepend=labels[0] - 1))
        ends = np.append(starts[1:], len(labels))
        kept = labels[starts] != UNLABELLED
        return cls(starts[kept], ends[kept], labels[starts][kept])


@dataclass(frozen=True)
class Tally:
    """One case's counts, from which its scores and the pooled ones follow."""

    samples: int
    correct: int
    edit: float
    # The number of true and predicted segments together.
    segments: int
    hits: dict[str, int]

    @classmethod
    def of(cls, truth: np.ndarray, predicted: np.ndarray) -> "Tally":
        """Count from label indices (n,). Samples with no true label are dropped first."""
        labelled = truth != UNLABELLED
        truth, predicted = truth[labelled], predicted[labelled]
        true_runs, predicted_runs = Segments.from_runs(truth), Segments.from_runs(predicted)
        lengths = len(true_runs.labels), len(predicted_runs.labels)
        return cls(
            samples=len(truth),
            correct=int(np.sum(truth == predicted)),
            edit=100 * (1 - edit_distance(true_runs.labels, predicted_runs.labels) / max(lengths)),
            segments=sum(lengths),
            hits={name: count_hits(true_runs, predicted_runs, overlap) for name, overlap in OVERLAPS.items()},
        )


def pooled_scores(tallies: Sequence[Tally]) -> dict[str, float]:
    """Return scores from 0 to 100 over the cases' summed counts. Edit has no pooled form, and is their mean."""
    segments = sum(tally.segments for tally in tallies)
    return {
        "accuracy": 100 * sum(tally.correct for tally in tallies) / sum(tally.samples for tally in tallies),
        "edit": float(np.mean([tally.edit for tally in tallies])),
        **{name: 200 * sum(tally.hits[name] for tally in tallies) / segments for name in OVERLAPS},
    }


def score_timelines(
    truth: Mapping[str, Timeline],
    predicted: Mapping[str, Timeline],
    rate_hz: float,
    *,
    pooled: bool = False,
    taxonomy: Taxonomy | None = None,
) -> dict[str, float]:
    """Return accuracy, Edit and F1 at three overlaps, each 0 to 100, as the mean of cases unless `pooled`.

    Timelines are compared on the grid, so repeats merge, as in published figures. A taxonomy's excluded
    labels count as unlabelled time.
    """
    check_rate(rate_hz)
    if missing := [case_id for case_id in truth if case_id not in predicted]:
        raise InputError(f"no predicted timeline for {', '.join(map(repr, missing))}")
    if extra := len(predicted) - len(truth):
        logger.warning("Not scored: %s with no true timeline.", counted(extra, "predicted case"))
    if taxonomy is None:
        taxonomy = Taxonomy.seen_in(g.label for timeline in (*truth.values(), *predicted.values()) for g in timeline)
    tallies = []
    for case_id, timeline in truth.items():
        samples = np.arange(first_sample_from(max((gesture.end_s for gesture in timeline), default=0), rate_hz))
        true_labels = label_indices(timeline, taxonomy.gestures, samples, rate_hz)
        if np.all(true_labels == UNLABELLED):
            raise InputError(f"case {case_id!r}: no sample at {rate_hz:g} a second has a true label")
        tallies.append(Tally.of(true_labels, label_indices(predicted[case_id], taxonomy.gestures, samples, rate_hz)))
    if pooled:
        return pooled_scores(tallies)
    by_case = [pooled_scores([tally]) for tally in tallies]
    return {name: float(np.mean([scores[name] for scores in by_case])) for name in by_case[0]}


def count_hits(truth: Segments, predicted: Segments, overlap: float) -> int:
    """Count the true segments that are hit. A predicted one claims only the one of its label that it overlaps most."""
    claimed = set()
    for start, end, label in zip(*predicted, strict=True):
        shared = np.minimum(end, truth.ends) - np.maximum(start, truth.starts)
        iou = shared / (np.maximum(end, truth.ends) - np.minimum(start, truth.starts)) * (truth.labels == label)
        if iou.max(initial=0) >= overlap:
            claimed.add(iou.argmax())
    return len(claimed)


def edit_distance(first: np.ndarray, second: np.ndarray) -> int:
    columns = np.arange(len(second) + 1)
    row = columns
    for label in first:
        row = np.concatenate([[row[0] + 1], np.minimum(row[1:] + 1, row[:-1] + (second != label))])
        # This adds the insertions, for the whole row at once.
        row = np.minimum.accumulate(row - columns) + columns
    return int(row[-1])


def agreement(
    first: Timeline, second: Timeline, models: Mapping[str, Timeline], labels: Sequence[str], rate_hz: float
) -> pd.DataFrame:
    """Return the scores of `second_rater` and each model on the time that both raters labelled, if there is any."""
    samples = np.arange(first_sample_from(max(gesture.end_s for gesture in first), rate_hz))
    truth, other = (label_indices(each, labels, samples, rate_hz) for each in (first, second))
    both = (truth != UNLABELLED) & (other != UNLABELLED)
    rows = {}
    for name, timeline in {"second_rater": second, **models}.items() if both.any() else ():
        said = label_indices(timeline, labels, samples, rate_hz)[both]
        rows[name] = pooled_scores([Tally.of(truth[both], said)]) | {
            "kappa": kappa(pair_counts(truth[both] + 1, said + 1, len(labels) + 1))
        }
    return pd.DataFrame.from_dict(rows, "index")
