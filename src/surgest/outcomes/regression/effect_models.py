"""The regression of each kind of outcome on a feature and covariates, and the tests of their assumptions.

A design is (cases, columns): standardised, of full rank, without a constant, and with the feature first.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from surgest.outcomes.regression.likelihoods import Likelihood, ProportionalHazards, ProportionalOdds
from surgest.stats.censoring import times_and_events
from surgest.stats.cluster_regression import independent_columns
from surgest.stats.survival import LifeTable

# A cut needs so many cases on either side for a logistic regression of its own.
MIN_CASES_AT_CUT = 5


class Fit(NamedTuple):
    """A fitted regression, as far as it concerns the feature."""

    # The standard error and the degrees of freedom take the cases to be independent.
    coefficient: float
    error: float
    df: float
    # Each case's part in the score equations, and its weight in them.
    residuals: np.ndarray
    weights: np.ndarray
    # Whether the feature separates the outcomes, so that the fit needed Firth's penalty.
    penalised: bool = False


class EffectModel(NamedTuple):
    """The regression by which a kind of outcome estimates a feature's effect."""

    # What it estimates, such as "odds ratio".
    measure: str
    # It takes the values, a design and any surgeons, with which the effect is the one within them.
    fit: Callable[[np.ndarray, np.ndarray, np.ndarray | None], Fit]
    # The coefficient of a ratio is its logarithm.
    is_ratio: bool = True
    # It is minus one where a greater effect means a lower outcome, as a greater hazard means a shorter time.
    sign: int = 1
    # What it assumes beyond its form, and the p-value of a test of that, given the values and a design.
    assumption: str | None = None
    assumption_p: Callable[[np.ndarray, np.ndarray], float] = lambda values, design: math.nan


def with_surgeon_means(design: np.ndarray, surgeons: np.ndarray | None) -> np.ndarray:
    """Return the design with each surgeon's means, which makes the feature's coefficient the one within surgeons.

    This is Mundlak's split. An intercept for each surgeon would inflate an odds ratio where surgeons have few cases.
    """
    if surgeons is None:
        return design
    both = np.column_stack([design, pd.DataFrame(design).groupby(surgeons).transform("mean")])
    return both[:, independent_columns(both)]


def least_squares(values: np.ndarray, design: np.ndarray, surgeons: np.ndarray | None) -> Fit:
    """Fit a linear regression, with an intercept for each surgeon if they are given."""
    groups = np.zeros(len(values)) if surgeons is None else surgeons
    targets, design = _centred(values[:, None], groups)[:, 0], _centred(design, groups)
    design = design[:, independent_columns(design)]
    inverse, df = np.linalg.pinv(design), len(values) - design.shape[1] - len(np.unique(groups))
    residuals = targets - design @ (inverse @ targets)
    error = np.linalg.norm(inverse[0]) * np.linalg.norm(residuals) / np.sqrt(df)
    return Fit(inverse[0] @ targets, error, df, residuals, np.ones(len(values)))


def proportional_odds(values: np.ndarray, design: np.ndarray, surgeons: np.ndarray | None) -> Fit:
    """Fit proportional odds, which for a binary outcome is logistic regression."""
    return _fitted(ProportionalOdds(values, with_surgeon_means(design, surgeons)))


def cox(values: np.ndarray, design: np.ndarray, surgeons: np.ndarray | None) -> Fit:
    """Fit Cox's regression, with a baseline hazard for each surgeon if they are given."""
    strata = np.zeros(len(values), int) if surgeons is None else surgeons
    # Only the cases that are at risk at some event say anything, so a column must vary among those.
    times, seen = times_and_events(values)
    at_risk = times >= pd.Series(np.where(seen, times, np.inf)).groupby(strata).transform("min").to_numpy()
    columns = independent_columns(_centred(design[at_risk], strata[at_risk]))
    if 0 not in columns:
        return Fit(math.nan, math.nan, math.inf, 0 * times, 0 * times)
    return _fitted(ProportionalHazards(values, _centred(design, strata)[:, columns], strata))


def schoenfeld_p(values: np.ndarray, design: np.ndarray) -> float:
    """Return the p of Grambsch and Therneau's test that the feature's hazard ratio does not change with time.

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
    """Return the p of Brant's test (1990) that the feature's odds ratio is the same at every cut between levels."""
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
    maximum = model.maximum()
    point = maximum or model.penalised_maximum()
    return Fit(point.parameters[0], point.error, math.inf, point.residuals, point.weights, penalised=not maximum)


def _centred(design: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return design - pd.DataFrame(design).groupby(groups).transform("mean").to_numpy()
