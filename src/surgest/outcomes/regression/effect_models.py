"""The regression of each kind of outcome on a feature and covariates, and the tests of their assumptions.

A design is (cases, columns): standardised, of full rank, without a constant, and with the feature first.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from surgest.outcomes.regression.likelihoods import Likelihood, ProportionalHazards, ProportionalOdds
from surgest.stats.censoring import times_and_events
from surgest.stats.cluster_regression import independent_columns
from surgest.stats.survival import LifeTable

# On either side of a cut, for its own logistic regression.
MIN_CASES_AT_CUT = 5


class Fit(NamedTuple):
    # The feature's, with the model's own standard error and degrees of freedom.
    coefficient: float
    error: float
    df: float
    # Each case's part in the score equations, and its weight in them.
    residuals: np.ndarray
    weights: np.ndarray
    # Whether the feature separates the outcomes, so that the fit needed Firth's penalty.
    penalised: bool = False


def with_surgeon_means(design: np.ndarray, surgeons: np.ndarray | None) -> np.ndarray:
    """Mundlak's split: beside each surgeon's means, the feature's coefficient is the one within surgeons.

    An intercept for each surgeon would inflate an odds ratio where surgeons have few cases.
    """
    if surgeons is None:
        return design
    both = np.column_stack([design, pd.DataFrame(design).groupby(surgeons).transform("mean")])
    return both[:, independent_columns(both)]


def least_squares(values: np.ndarray, design: np.ndarray, surgeons: np.ndarray | None) -> Fit:
    groups = np.zeros(len(values)) if surgeons is None else surgeons
    targets, design = _centred(values[:, None], groups)[:, 0], _centred(design, groups)
    design = design[:, independent_columns(design)]
    inverse, df = np.linalg.pinv(design), len(values) - design.shape[1] - len(np.unique(groups))
    residuals = targets - design @ (inverse @ targets)
    error = np.linalg.norm(inverse[0]) * np.linalg.norm(residuals) / np.sqrt(df)
    return Fit(inverse[0] @ targets, error, df, residuals, np.ones(len(values)))


def proportional_odds(values: np.ndarray, design: np.ndarray, surgeons: np.ndarray | None) -> Fit:
    """Of a binary outcome, this is logistic regression."""
    return _fitted(ProportionalOdds(values, with_surgeon_means(design, surgeons)))


def cox(values: np.ndarray, design: np.ndarray, surgeons: np.ndarray | None) -> Fit:
    """Within surgeons, each has a baseline hazard of their own."""
    strata = np.zeros(len(values), int) if surgeons is None else surgeons
    # Only the cases that are at risk at some event say anything, so a column must vary among those.
    times, seen = times_and_events(values)
    at_risk = times >= pd.Series(np.where(seen, times, np.inf)).groupby(strata).transform("min").to_numpy()
    columns = independent_columns(_centred(design[at_risk], strata[at_risk]))
    if 0 not in columns:
        return Fit(math.nan, math.nan, math.inf, 0 * times, 0 * times)
    return _fitted(ProportionalHazards(values, _centred(design, strata)[:, columns], strata))


def schoenfeld_p(values: np.ndarray, design: np.ndarray) -> float:
    """Of Grambsch and Therneau's score test that the feature's hazard ratio does not change with time.

    As in R's `cox.zph`, time is the Kaplan-Meier share of the cases whose event came earlier.
    """
    (times, seen), model = times_and_events(values), ProportionalHazards(values, design, np.zeros(len(values)))
    when = -LifeTable.of(values).survival(np.nextafter(times, -np.inf))
    if not np.ptp(when[seen]) or not (fit := model.maximum()):
        return math.nan
    once, twice = (model.at(fit.parameters, (when - when[seen].mean()) ** power) for power in (1, 2))
    variance = twice.information[0, 0] - once.information[0] @ fit.solved(once.information[0])
    return float(chdtrc(1, once.gradient[0] ** 2 / variance)) if variance > 1e-9 else math.nan


def brant_p(values: np.ndarray, design: np.ndarray) -> float:
    """Of Brant's test (1990) that the feature's odds ratio is the same at every cut between levels."""
    cuts = [
        each for each in np.unique(values) if min((values > each).sum(), (values <= each).sum()) >= MIN_CASES_AT_CUT
    ]
    if len(cuts) < 2:
        return math.nan
    fits = [proportional_odds(values > cut, design, None) for cut in cuts]
    inputs = np.c_[design, np.ones(len(values))]
    chances = [(values > cut) - fit.residuals for cut, fit in zip(cuts, fits, strict=True)]
    influences = [inputs @ np.linalg.pinv((inputs.T * fit.weights) @ inputs)[0] for fit in fits]
    covariance = np.empty((len(cuts), len(cuts)))
    for low, high in zip(*np.triu_indices(len(cuts)), strict=True):
        shared = chances[high] * (1 - chances[low])
        covariance[low, high] = covariance[high, low] = (influences[low] * shared) @ influences[high]
    contrasts = np.diff(np.eye(len(cuts)), axis=0)
    differences = contrasts @ [fit.coefficient for fit in fits]
    wald = differences @ np.linalg.pinv(contrasts @ covariance @ contrasts.T) @ differences
    return float(chdtrc(len(differences), np.maximum(wald, 0)))


def _fitted(model: Likelihood) -> Fit:
    found = model.maximum()
    point = found or model.penalised_maximum()
    return Fit(point.parameters[0], point.error, math.inf, point.residuals, point.weights, penalised=not found)


def _centred(design: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return design - pd.DataFrame(design).groupby(groups).transform("mean").to_numpy()
