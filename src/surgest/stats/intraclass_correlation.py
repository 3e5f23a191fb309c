"""Intraclass correlations: of the cases of one cluster, and of several raters' scores (Shrout and Fleiss 1979)."""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import fdtri

from surgest.stats.estimate import Estimate
from surgest.stats.results import Absent, Result

MIN_CASES = 5


class SkillAgreement(Result):
    """The intraclass correlations of the raters' skill scores, and the most that a model could correlate with them."""

    icc: Estimate
    icc_of_mean: Estimate
    ceiling: Estimate
    cases: int
    raters: int


def intraclass_correlation(values: ArrayLike, clusters: ArrayLike) -> float:
    """Return the one-way ANOVA estimate for unequal clusters (Donner, Int Stat Rev 1986), clipped to 0..1.

    Missing values are left out. It is 0 with one cluster, with one case in each, or with no variation.
    """
    numbers = np.asarray(values, dtype=float)
    known = np.isfinite(numbers)
    numbers = numbers[known]
    _, cluster, sizes = np.unique(np.asarray(clusters).astype(str)[known], return_inverse=True, return_counts=True)
    cases, count = len(numbers), len(sizes)
    if count < 2 or cases == count or np.ptp(numbers) == 0:
        return 0.0
    means = np.bincount(cluster, numbers) / sizes
    between = sizes @ (means - numbers.mean()) ** 2 / (count - 1)
    within = ((numbers - means[cluster]) ** 2).sum() / (cases - count)
    usual_size = (cases - sizes @ sizes / cases) / (count - 1)
    return float(np.clip((between - within) / (between + (usual_size - 1) * within), 0, 1))


def rater_agreement(ratings: pd.DataFrame) -> SkillAgreement | Absent:
    """Return how a column for each rater agrees over the cases that all scored, or nothing if those are too few.

    `icc` is ICC(2,1), the agreement of single raters, and `icc_of_mean` is ICC(2,k). `ceiling` is the correlation that
    the true skill itself would have with the raters' mean: the root of ICC(3,k). Intervals follow McGraw and Wong
    (1996).
    """
    scores = ratings.dropna().to_numpy(float)
    n, k = scores.shape
    if k < 2 or n < MIN_CASES or not np.ptp(scores.mean(axis=1)):
        return Absent()
    by_case, by_rater = scores.mean(axis=1, keepdims=True), scores.mean(axis=0)
    between, raters = k * by_case.var(ddof=1), n * by_rater.var(ddof=1)
    error = max(np.square(scores - by_case - by_rater + scores.mean()).sum() / ((n - 1) * (k - 1)), 1e-12 * between)

    def single(quantile: float) -> float:
        return n * (between / quantile - error) / (k * raters + (k * n - k - n) * error + n * between / quantile)

    icc = single(1)
    of_raters, of_error = k * icc * raters, (n * (1 - icc) + k * icc * (n - 1)) * error
    freedom = (of_raters + of_error) ** 2 / (of_raters**2 / (k - 1) + of_error**2 / ((n - 1) * (k - 1)))
    singles = [icc, *(single(fdtri(n - 1, freedom, share)) for share in (0.975, 0.025))]
    quantiles = [1, *(fdtri(n - 1, (n - 1) * (k - 1), share) for share in (0.975, 0.025))]
    return SkillAgreement(
        icc=Estimate(*singles),
        icc_of_mean=Estimate(*(k * value / (1 + (k - 1) * value) if value > 0 else 0.0 for value in singles)),
        ceiling=Estimate(*(math.sqrt(max(0, 1 - quantile * error / between)) for quantile in quantiles)),
        cases=n,
        raters=k,
    )
