"""Measures of ranking as weighted sums over pairs of cases, so that they can be taken over just some pairs."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from surgest.stats.ranks import ranks
from surgest.stats.survival import LifeTable, times_and_events

# So many cases are compared with all others at once, which bounds the memory.
BLOCK = 256


class PairMeasure(NamedTuple):
    """A measure of ranking, as a weight for each pair of a cohort's cases."""

    # It maps two lists of rows to a matrix that is positive where the first has the higher outcome, and 0 if unknown.
    weights: Callable[[np.ndarray, np.ndarray], np.ndarray]
    # The measure when predictions order half of the pairs rightly, and when they order all.
    chance: float
    best: float = 1.0

    def from_agreement(self, agreement: float) -> float:
        """Return the measure, given the weighted share of pairs in the right order less that in the wrong one."""
        return self.chance + (self.best - self.chance) * agreement

    def of(self, predicted: np.ndarray) -> float:
        """Return the measure over all pairs."""
        everyone, agreeing, total = np.arange(len(predicted)), 0.0, 0.0
        for rows in blocks(everyone):
            weights = self.weights(rows, everyone)
            agreeing += (weights * np.sign(predicted[rows, None] - predicted)).sum()
            total += np.abs(weights).sum()
        return self.from_agreement(agreeing / total) if total else math.nan


def blocks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + BLOCK] for start in range(0, len(rows), BLOCK)]


def concordance(values: np.ndarray) -> PairMeasure:
    """Return the share of pairs with different outcomes that are ordered rightly, which for two values is the AUC."""
    return PairMeasure(lambda some, others: np.sign(values[some, None] - values[others]), 0.5)


def rank_correlation(values: np.ndarray) -> PairMeasure:
    """Return Spearman's correlation, in which each pair counts by the gap between its outcomes' ranks."""
    ranked = ranks(values)
    # Tied outcomes lower the highest correlation that untied predictions can have.
    return PairMeasure(
        lambda some, others: ranked[some, None] - ranked[others],
        0.0,
        ranked.std() / (np.arange(len(ranked)).std() or 1),
    )


def censored_concordance(values: np.ndarray, until: float | None = None) -> PairMeasure:
    """Return Harrell's C or, with `until`, Uno's C of the events up to then, which does not depend on the censoring."""
    times, seen = times_and_events(values)
    # At one time, a case that is censored has outlasted one with the event.
    order = 2 * ranks(times) + ~seen / 2
    counts = 1.0 * seen
    if until is not None:
        counts = counts * (times <= until) / LifeTable.of(values).still_followed(times) ** 2

    def weights(some: np.ndarray, others: np.ndarray) -> np.ndarray:
        later = order[some, None] - order[others]
        return (later > 0) * counts[others] - (later < 0) * counts[some, None]

    return PairMeasure(weights, 0.5)
