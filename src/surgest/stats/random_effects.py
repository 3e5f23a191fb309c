"""Random-effects meta-analysis of one measure (Debray et al., BMJ 2017)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import stdtrit


class Pooled(NamedTuple):
    """The mean of several cohorts' estimates, and how much they differ."""

    mean: float
    # The intervals of the mean and of the true value in a further cohort. The second needs three cohorts.
    interval: tuple[float, float]
    prediction_interval: tuple[float, float]
    # The standard deviation between cohorts, and its share of a typical estimate's variance.
    tau: float
    i_squared: float
    # Each cohort's share.
    weights: np.ndarray


def pool(estimates: np.ndarray, standard_errors: np.ndarray) -> Pooled:
    """Pool the estimates by REML, with Hartung and Knapp's interval and Higgins's (2009) prediction interval.

    Cohorts that agree by chance would make the first narrower than with no heterogeneity at all, so its variance
    factor is kept at 1 or above (Knapp and Hartung 2003).
    """
    count, variances = len(estimates), np.square(standard_errors)
    between = _between_variance(estimates, variances)
    weights = 1 / (variances + between)
    mean = float(np.average(estimates, weights=weights))
    variance = max(1, weights @ (estimates - mean) ** 2 / (count - 1)) / weights.sum()
    margin = stdtrit(count - 1, 0.975) * math.sqrt(variance)
    reach = stdtrit(count - 2, 0.975) * math.sqrt(variance + between) if count > 2 else math.nan
    precisions = 1 / variances
    typical = (count - 1) * precisions.sum() / (precisions.sum() ** 2 - precisions @ precisions)
    intervals = (mean - margin, mean + margin), (mean - reach, mean + reach)
    return Pooled(mean, *intervals, math.sqrt(between), between / (between + typical), weights / weights.sum())


def _between_variance(estimates: np.ndarray, variances: np.ndarray) -> float:
    def deviance(tau: float) -> float:
        weights = 1 / (variances + tau**2)
        residuals = estimates - np.average(estimates, weights=weights)
        return math.log(weights.sum()) - np.log(weights).sum() + weights @ residuals**2

    # The likelihood can have two peaks, so a grid finds the higher one first.
    grid = np.linspace(0, 2 * np.ptp(estimates) + 1e-9, 41)
    best = int(np.argmin([*map(deviance, grid)]))
    near = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    return min(0.0, minimize_scalar(deviance, bounds=near, options={"xatol": 1e-8}).x, key=deviance) ** 2
