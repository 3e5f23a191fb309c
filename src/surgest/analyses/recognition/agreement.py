"""How far any number of raters agree on one kind of timeline: in all, on each label, and each with the others.

The units are the samples that at least one rater labelled. Where another did not, that counts as a label of its own.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import permutations

import numpy as np

from surgest.cohort.raters import ABSENT
from surgest.core.grid import UNLABELLED, first_sample_from, label_indices
from surgest.core.timeline import Timeline
from surgest.stats.agreement import alpha, alpha_by_label, coincidences, kappa, pair_counts
from surgest.stats.bootstrap import bounds
from surgest.stats.estimate import Estimate
from surgest.stats.results import Number, Result

# By case id, and then by rater.
Ratings = Mapping[str, Mapping[str, Timeline]]


class LabelAgreement(Result):
    label: str
    # The time that a rater gave it, on average.
    seconds: float
    alpha: Estimate
    # What the others most often gave that time instead, and how much of it. It is empty for no label.
    confused_with: str | None
    confused_share: Number


class TimelineAgreement(Result):
    cases: int
    raters: int
    alpha: Estimate
    labels: list[LabelAgreement]


class RaterStanding(Result):
    """One rater beside the others who labelled the same cases."""

    rater: str
    cases: int
    kappa: Estimate
    # The share of the time in which they agree with the consensus, in the cases that have one.
    with_consensus: Number
    # For each label that either used, the chance that one gave it where the other did.
    by_label: dict[str, float]


class Comparison:
    """Cases that each have several raters' timelines. The intervals resample the `groups`, which are by case id."""

    def __init__(self, ratings: Ratings, groups: Mapping[str, str], rate_hz: float, seed: int) -> None:
        self._ratings, self._groups, self._rate_hz, self._seed = ratings, groups, rate_hz, seed
        used = {each.label for timelines in ratings.values() for timeline in timelines.values() for each in timeline}
        self._labels = [*sorted(used - {ABSENT}), ABSENT]
        self._indices = {case_id: self._on_grid(*timelines.values()) for case_id, timelines in ratings.items()}

    def agreement(self) -> TimelineAgreement:
        """Return Krippendorff's alpha over all the raters, and for each label against the rest."""
        matrices = {case_id: coincidences(each, len(self._labels)) for case_id, each in self._indices.items()}
        overall, *by_label = self._estimates(matrices, lambda matrix: [alpha(matrix), *alpha_by_label(matrix)])
        matrix, labels = np.sum(list(matrices.values()), axis=0), []
        samples = np.sum([each.sum(axis=1) / len(self._ratings[key]) for key, each in matrices.items()], axis=0)
        for index, label in enumerate(self._labels[:-1]):
            if not (total := matrix[index].sum()):
                continue
            others = np.where(np.arange(len(matrix)) == index, 0, matrix[index])
            labels.append(
                LabelAgreement(
                    label=label,
                    seconds=samples[index] / self._rate_hz,
                    alpha=by_label[index],
                    confused_with=self._labels[others.argmax()] if others.any() else None,
                    confused_share=others.max() / total,
                )
            )
        raters = {rater for timelines in self._ratings.values() for rater in timelines}
        return TimelineAgreement(cases=len(matrices), raters=len(raters), alpha=overall, labels=labels)

    def standings(self, consensus: Mapping[str, Timeline]) -> list[RaterStanding]:
        """Return each rater's Cohen's kappa with the others, and their agreement with each case's consensus."""
        tables: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        matches: dict[str, list[np.ndarray]] = defaultdict(list)
        for case_id, timelines in self._ratings.items():
            for (rater, own), (_, other) in permutations(zip(timelines, self._indices[case_id], strict=True), 2):
                pairs = pair_counts(own, other, len(self._labels)) / (len(timelines) - 1)
                tables[rater][case_id] = tables[rater].get(case_id, 0) + pairs
            for rater, timeline in timelines.items() if case_id in consensus else ():
                matches[rater].append(np.equal(*self._on_grid(timeline, consensus[case_id])))
        standings = []
        for rater, by_case in sorted(tables.items()):
            pairs = np.sum(list(by_case.values()), axis=0)
            used = pairs.sum(axis=0) + pairs.sum(axis=1)
            standings.append(
                RaterStanding(
                    rater=rater,
                    cases=len(by_case),
                    kappa=self._estimates(by_case, lambda table: [kappa(table)])[0],
                    with_consensus=np.concatenate(matches[rater]).mean() if matches[rater] else np.nan,
                    by_label={
                        label: 2 * pairs[index, index] / used[index]
                        for index, label in enumerate(self._labels[:-1])
                        if used[index]
                    },
                )
            )
        return standings

    def _on_grid(self, *timelines: Timeline) -> np.ndarray:
        """Return the label indices (timelines, samples) of the samples that any of the timelines labels."""
        end_s = max((each.gestures[-1].end_s for each in timelines if each), default=0)
        samples = np.arange(first_sample_from(end_s, self._rate_hz))
        indices = np.stack([label_indices(each, self._labels, samples, self._rate_hz) for each in timelines])
        indices = indices[:, (indices != UNLABELLED).any(axis=0)]
        return np.where(indices == UNLABELLED, len(self._labels) - 1, indices)

    def _estimates(
        self, tables: Mapping[str, np.ndarray], figures: Callable[[np.ndarray], list[float]]
    ) -> list[Estimate]:
        """Return the figures of the sum of the cases' tables, with their intervals."""
        stacked, groups = np.stack(list(tables.values())), np.array([self._groups[each] for each in tables])
        ends = bounds(lambda rows: figures(stacked[rows].sum(axis=0)), groups, self._seed)
        return [Estimate(*map(float, each)) for each in zip(figures(stacked.sum(axis=0)), *ends, strict=True)]
