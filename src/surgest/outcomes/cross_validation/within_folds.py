"""Measures of ranking and calibration that compare two cases only when one model, which saw neither, predicted both.

Pooling the folds punishes exactly the cases that were left out (Parker et al. 2007; Airola et al. 2011).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from surgest.outcomes.dataset.study_data import Units, codes, surgeon_codes
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.measures.pairs import PairMeasure, blocks
from surgest.outcomes.regression.objectives import MAX_STEPS, Objective
from surgest.outcomes.regression.ridge import MAX_MOVE, TOLERANCE
from surgest.stats.bootstrap import MIN_GROUPS, weighted_mean
from surgest.stats.estimate import Estimate

# Which pairs count: all, those of one surgeon, and those of one site.
SCOPES = ("all", "surgeon", "site")
# The jackknife sees a surgeon's cases only as test cases, but they also train the other folds' models, which adds
# about as much variance again. Part of the variance between partitions is added for the models' own instability.
# Both factors were chosen by coverage in simulations, which benchmarks/validity.py repeats on other cohorts.
JACKKNIFE_FACTOR, PARTITION_FACTOR = 2, 0.5


@dataclass(frozen=True)
class Jackknifed:
    """A figure of a repeated cross-validation, with what its interval needs."""

    value: float
    # The value without each unit, and without each partition. It is NaN where nothing is left.
    without_unit: np.ndarray
    without_partition: np.ndarray
    deciding_units: int

    def __sub__(self, other: Self) -> Self:
        return type(self)(
            self.value - other.value,
            self.without_unit - other.without_unit,
            self.without_partition - other.without_partition,
            min(self.deciding_units, other.deciding_units),
        )

    @property
    def seed_sd(self) -> float:
        """Return how much the value would vary with other partitions of the same cases."""
        return _jackknife_variance(self.without_partition) ** 0.5

    @property
    def margin(self) -> float:
        """Return half the width of a 95 % interval."""
        if self.deciding_units < MIN_GROUPS:
            return math.nan
        of_one_partition = len(self.without_partition) * np.nan_to_num(self.seed_sd) ** 2
        variance = JACKKNIFE_FACTOR * _jackknife_variance(self.without_unit) + PARTITION_FACTOR * of_one_partition
        return stdtrit(self.deciding_units - 1, 0.975) * variance**0.5

    def estimate(self, scale: float = 1) -> Estimate:
        """Return the value with its interval, both multiplied by `scale`."""
        return Estimate(*(float(scale * (self.value + side)) for side in (0, -self.margin, self.margin)))


class Agreement(Jackknifed):
    """The weighted share of pairs in the right order less that in the wrong one; or a difference of two of them."""

    def as_measure(self, measure: PairMeasure) -> Estimate:
        """Return it as a measure, with an interval that is symmetric on Fisher's scale: for an AUC, the logit."""
        value = np.clip(self.value, -0.999, 0.999)
        ends = np.tanh(np.arctanh(value) + np.array([-1, 1]) * self.margin / (1 - value**2))
        figures = self.value, np.min([*ends, self.value]), np.max([*ends, self.value])
        return Estimate(*(float(measure.from_agreement(figure)) for figure in figures))


def agreements(
    cases: pd.DataFrame, repeated: pd.DataFrame, columns: Sequence[str], measure: PairMeasure, units: Units
) -> dict[tuple[str, str], Agreement]:
    """Return the agreement by scope and column. `repeated` has each partition's predictions of `cases`.

    Each pair that ever shared a fold counts once, with its mean over the folds in which it did. Pairs that are always
    in one fold, such as one surgeon's, keep the share that they have of all pairs.
    """
    places, repeats = cases.index.get_indexer(repeated.index), codes(repeated["repeat"])
    folds = np.full((repeats.max() + 1, len(cases)), np.nan)
    folds[repeats, places] = repeated["fold"]
    scopes = np.array([np.zeros(len(cases)), surgeon_codes(cases), codes(cases["site"])])
    predicted, boost = repeated[list(columns)].to_numpy(float), _boost(folds)
    # By partition, case, whether the other case is of the same unit, and scope: each column's sum, then the weights'.
    sums = np.zeros((len(folds), len(cases), 2, len(SCOPES), len(columns) + 1))
    for (repeat, _), members in repeated.groupby([repeats, repeated["fold"].to_numpy()]).indices.items():
        others = places[members]
        for block in blocks(members):
            some = places[block]
            meetings = _meetings(folds, some, others)
            weights = measure.weights(some, others) * np.where(meetings < len(folds), boost, 1) / meetings
            in_scope = (scopes[:, some, None] == scopes[:, None, others]).swapaxes(0, 1) * weights[:, None]
            signs = np.sign(predicted[block, None] - predicted[members])
            signs = np.concatenate([signs, np.sign(weights)[..., None]], axis=2)
            same_unit = (units.codes[some, None] == units.codes[others])[:, None]
            sums[repeat, some, 0], sums[repeat, some, 1] = in_scope @ signs, (in_scope * same_unit) @ signs
    return {
        (scope, column): _agreement(sums[..., place, [index, -1]], units)
        for place, scope in enumerate(SCOPES)
        for index, column in enumerate(columns)
    }


def ranking_of_resamples(ids: pd.Index, repeated: pd.DataFrame, measure: PairMeasure) -> Callable[[np.ndarray], float]:
    """Return the measure of `prediction` as a function of how often each case is drawn, for a small bootstrap."""
    orders, meetings = np.zeros((2, len(ids), len(ids)))
    for _, fold in repeated[repeated.index.isin(ids)].groupby(["repeat", "fold"]):
        pairs, predicted = np.ix_(*[ids.get_indexer(fold.index)] * 2), fold["prediction"].to_numpy()
        orders[pairs] += np.sign(predicted[:, None] - predicted)
        meetings[pairs] += 1
    weights = measure.weights(*[np.arange(len(ids))] * 2)
    agreeing, counted = weights * orders / meetings.clip(min=1), np.abs(weights) * (meetings > 0)

    def ranking(draws: np.ndarray) -> float:
        total = draws @ counted @ draws
        return measure.from_agreement(draws @ agreeing @ draws / total) if total else math.nan

    return ranking


def _meetings(folds: np.ndarray, some: np.ndarray, others: np.ndarray) -> np.ndarray:
    return (folds[:, some, None] == folds[:, None, others]).sum(axis=0, dtype=np.int16)


def _boost(folds: np.ndarray) -> float:
    """Return the weight of a pair that shared a fold in only some partitions, and stands for those that never did."""
    distinct, counts = np.unique(np.nan_to_num(folds), axis=1, return_counts=True)
    everyone, totals = np.arange(len(counts)), np.zeros(2)
    for some in blocks(everyone):
        meetings, pairs = _meetings(distinct, some, everyone), np.outer(counts[some], counts)
        totals += [pairs[meetings < len(folds)].sum(), pairs[(meetings > 0) & (meetings < len(folds))].sum()]
    return totals[0] / max(totals[1], 1)


def _agreement(sums: np.ndarray, units: Units) -> Agreement:
    """Sum up (partitions, cases, any or same unit, agreeing or all), which has each pair under both its cases."""
    by_unit = np.zeros((units.codes.max() + 1, 2, 2))
    np.add.at(by_unit, units.codes, sums.sum(axis=0))
    total, involved = by_unit[:, 0].sum(axis=0), 2 * by_unit[:, 0] - by_unit[:, 1]

    def share(left: np.ndarray) -> np.ndarray:
        return left[..., 0] / np.where(left[..., 1] > 1e-9 * total[1], left[..., 1], np.nan)

    deciding = min(units.deciding, int((involved[:, 1] > 0).sum()))
    return Agreement(float(share(total)), share(total - involved), share(total - sums[:, :, 0].sum(axis=1)), deciding)


def _jackknife_variance(replicates: np.ndarray) -> float:
    known = replicates[~np.isnan(replicates)]
    return (len(known) - 1) * known.var() if len(known) > 1 else math.nan


def slope_within_folds(
    cases: pd.DataFrame, repeated: pd.DataFrame, column: str, kind: OutcomeKind, units: Units
) -> Jackknifed:
    """Return the calibration slope of a column of `repeated`, or NaN where the data leave it open.

    `repeated` has each partition's predictions of `cases`. Each fold has an intercept, since leaving out surgeons with
    good outcomes lowers the predictions for just their cases, which flattens a pooled slope. And a model is boldest
    when the fold that contradicts it is left out. Least squares would weigh each fold's slope by the variance of its
    scores, and so run low. Here the folds' scores are brought to their mean spread first.
    """
    places, repeats = cases.index.get_indexer(repeated.index), codes(repeated["repeat"])
    values = cases["value"].to_numpy()[places]
    scores, targets, objective = kind.scoring.calibration_terms(values, repeated[column].to_numpy(float))
    members = repeated.groupby([repeats, repeated["fold"].to_numpy()]).indices.values()
    folds = [rows for rows in members if np.ptp(scores[rows]) > 1e-9 and not kind.obstacle(values[rows])]
    levelled, spread = np.zeros(len(scores)), weighted_mean((scores[rows].std(), len(rows)) for rows in folds)
    for rows in folds:
        levelled[rows] = (scores[rows] - scores[rows].mean()) * spread / scores[rows].std()
    slope, parts = _fit_slope(levelled, [(rows, objective(targets[rows])) for rows in folds])

    def without(groups: np.ndarray) -> np.ndarray:
        """Return the slope without each group, by one Newton step from the slope of all cases."""
        gradient, information = (each.sum() - np.bincount(groups, each) for each in parts)
        return slope - gradient / np.where(information > TOLERANCE, information, np.nan)

    return Jackknifed(slope, without(units.codes[places]), without(repeats), units.deciding)


def _fit_slope(scores: np.ndarray, folds: list[tuple[np.ndarray, Objective]]) -> tuple[float, np.ndarray]:
    """Return the slope by Newton's method, and each row's part in its gradient and in its information."""
    slope, levels, parts = 0.0, np.zeros(len(folds)), np.zeros((2, len(scores)))
    for _ in range(MAX_STEPS):
        shifts, centres, spread = np.zeros(len(folds)), np.zeros(len(folds)), np.zeros(len(scores))
        for index, (rows, objective) in enumerate(folds):
            of_fold = scores[rows]
            first, second = objective.derivatives(levels[index] + slope * of_fold)
            shifts[index], centres[index] = np.array([first.sum(), second @ of_fold]) / (second.sum() + 1e-12)
            spread[rows] = of_fold - centres[index]
            parts[:, rows] = first * spread[rows], second * spread[rows] ** 2
        if parts[1].sum() < TOLERANCE:
            break
        step = parts[0].sum() / parts[1].sum()
        if (move := max(abs(step) * spread.std(), np.abs(shifts).max())) < TOLERANCE:
            return slope, parts
        damping = max(1, move / MAX_MOVE)
        slope, levels = slope - step / damping, levels - (shifts - step * centres) / damping
    return math.nan, parts
