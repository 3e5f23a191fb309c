"""The calibration slope of a cross-validation, with an intercept for each fold of each partition.

Leaving out surgeons with good outcomes lowers the predictions for just their cases, which flattens a pooled slope.
And a model is boldest when the fold that contradicts it is left out. Least squares would weigh each fold's slope by the
variance of its scores, and so run low. Here the folds' scores are brought to their mean spread first.
"""

import math

import numpy as np
import pandas as pd

from surgest.outcomes.cross_validation.within_folds import Jackknifed
from surgest.outcomes.dataset.study_data import Units, codes
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.regression.objectives import MAX_STEPS, Objective
from surgest.outcomes.regression.ridge import MAX_MOVE, TOLERANCE
from surgest.stats.bootstrap import weighted_mean


def slope_within_folds(
    cases: pd.DataFrame, repeated: pd.DataFrame, column: str, kind: OutcomeKind, units: Units
) -> Jackknifed:
    """Return the slope of a column of `repeated`, which has each partition's predictions of `cases`.

    It is NaN where the data leave it open.
    """
    places, repeats = cases.index.get_indexer(repeated.index), codes(repeated["repeat"])
    values = cases["value"].to_numpy()[places]
    scores, targets, objective = kind.scoring.calibration_terms(values, repeated[column].to_numpy(float))
    members = repeated.groupby([repeats, repeated["fold"].to_numpy()]).indices.values()
    folds = [rows for rows in members if np.ptp(scores[rows]) > 1e-9 and not kind.obstacle(values[rows])]
    levelled, spread = np.zeros(len(scores)), weighted_mean((scores[rows].std(), len(rows)) for rows in folds)
    for rows in folds:
        levelled[rows] = (scores[rows] - scores[rows].mean()) * spread / scores[rows].std()
    slope, parts = _fit(levelled, [(rows, objective(targets[rows])) for rows in folds])

    def without(groups: np.ndarray) -> np.ndarray:
        """Return the slope without each group, by one Newton step from the slope of all cases."""
        gradient, information = (each.sum() - np.bincount(groups, each) for each in parts)
        return slope - gradient / np.where(information > TOLERANCE, information, np.nan)

    return Jackknifed(slope, without(units.codes[places]), without(repeats), units.deciding)


def _fit(scores: np.ndarray, folds: list[tuple[np.ndarray, Objective]]) -> tuple[float, np.ndarray]:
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
