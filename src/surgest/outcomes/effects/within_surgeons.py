"""Each feature's slope on the outcome within surgeons, and its test.

Surgeons may differ in slope as well as in level, and a few surgeons say little of how much. So the features borrow
strength from one another: the distribution of that variance over all of them is estimated by maximum likelihood, and
each p-value is averaged over the feature's own posterior (Ignatiadis and Sen 2025, after Smyth 2004).
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse, stats
from scipy.special import gammaln, softmax

from surgest.outcomes.dataset.imputation import variance_between
from surgest.stats.cluster_regression import TINY, orthonormal

# The variances of true slopes between surgeons that are considered, in units of a typical surgeon's sampling variance.
SLOPE_VARIANCES = np.append(0, 2.0 ** np.arange(-2, 9))
# The distribution is drawn towards an even one as if by so many features, so that a short table is not too sure of it.
PRIOR_FEATURES = 2
EM_STEPS = 200


class WithinFit(NamedTuple):
    """The fits of many features within surgeons. Each field is an array (features,), or one number for them all."""

    slope: np.ndarray
    # The slope's variance over that of the residuals, if the surgeons' true slopes are equal.
    variance: np.ndarray
    # The residual sum of squares: the part that the surgeons' own slopes explain, and the rest.
    between: np.ndarray
    rest: np.ndarray
    between_df: float
    rest_df: float
    # How much a unit of variance in the true slopes raises the variance of the slope, and the mean of `between`.
    slope_gain: float
    between_gain: float
    # What shuffling the outcome within surgeons would give for a perfect fit.
    least_p: np.ndarray

    @classmethod
    def pooled(cls, fits: Sequence[Self]) -> Self:
        """Pool the fits of several imputations of the covariates, by Rubin's rules."""
        fields = np.array([np.broadcast_arrays(*map(np.asarray, each)) for each in fits])
        mean = cls(*fields.mean(axis=0))
        residual_variance = (mean.between + mean.rest) / (mean.between_df + mean.rest_df)
        return mean._replace(variance=mean.variance + variance_between(fields[:, 0]) / residual_variance)


def fit_within(
    features: np.ndarray, exposure: np.ndarray, others: np.ndarray, surgeons: np.ndarray, operations: np.ndarray
) -> WithinFit | None:
    """Fit least squares as in `regress`, with an intercept for each surgeon. Return None if that cannot be done."""
    by_surgeon, by_operation = _members(surgeons), _members(operations)
    sizes = by_surgeon.sum(axis=1)

    def centred(columns: np.ndarray) -> np.ndarray:
        deviations = columns - by_surgeon.T @ (by_surgeon @ columns / sizes[:, None])
        return deviations * (np.linalg.norm(deviations, axis=0) > TINY * np.linalg.norm(columns, axis=0))

    orders = np.minimum(_log_orders(exposure[:, None], by_surgeon), _log_orders(features, by_surgeon)).sum(axis=0)
    least_p = 2 * np.exp(-orders)
    nuisance, both = orthonormal(centred(others)), centred(np.c_[exposure, features])
    both -= nuisance @ (nuisance.T @ both)
    adjusted, features = both[:, 0], both[:, 1:]
    informations, df = by_surgeon @ adjusted**2, by_operation.shape[0] - len(sizes) - nuisance.shape[1] - 1
    if (total := informations.sum()) < TINY or df < 1:
        return None
    slope = np.where(
        (np.linalg.norm(features, axis=0) > 1e-6) & (least_p < 1 - TINY), adjusted @ features / total, np.nan
    )
    residuals = features - np.outer(adjusted, slope)
    squares, parts = np.square(residuals).sum(axis=0) + TINY, adjusted[:, None] * residuals
    informed = informations > TINY
    between = (np.square(by_surgeon @ parts)[informed] / informations[informed, None]).sum(axis=0)
    between_df = min(informed.sum() - 1, df)
    # A sandwich guards against a sparse feature in a rare outcome, and against several cases of one operation.
    sandwich = np.square(by_operation @ parts).sum(axis=0) / total / squares * len(adjusted)
    plain = df / (len(adjusted) - len(sizes) - nuisance.shape[1] - 1)
    concentration = informations @ informations / total**2
    return WithinFit(
        slope,
        np.maximum(sandwich, 1) * plain / total,
        between,
        np.maximum(squares - between, 0),
        between_df,
        df - between_df,
        informed.sum() * concentration,
        informed.sum() * (1 - concentration) / max(between_df, 1),
        least_p,
    )


def moderated_test(fit: WithinFit, *, given_surgeons: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return each feature's p, and half the width of its slope's 95 % interval. Each field of `fit` is an array.

    For given surgeons the question is of their own mean slope, so how slopes vary does not enter.
    """
    variances = SLOPE_VARIANCES[: 1 if given_surgeons else None, None]
    inflation, df = 1 + variances * fit.between_gain, fit.between_df + fit.rest_df
    residual_variance = (fit.between / inflation + fit.rest) / df
    likelihoods = softmax(-(fit.between_df * np.log(inflation) + df * np.log(residual_variance)) / 2, axis=0)
    prior = np.full((len(variances), 1), 1 / len(variances))
    for _ in range(EM_STEPS):
        posterior = prior * likelihoods / (prior * likelihoods).sum(axis=0)
        prior = posterior.sum(axis=1, keepdims=True) + PRIOR_FEATURES / len(variances)
    variance = residual_variance * fit.variance * (1 + variances * fit.slope_gain)
    p = (posterior * 2 * stats.t.sf(np.abs(fit.slope) / variance**0.5, df)).sum(axis=0)
    margin = stats.t.ppf(0.975, df) * (posterior * variance).sum(axis=0) ** 0.5
    # A count that varies within a few surgeons can fit them exactly by chance, and then leaves no residual.
    least_margin = np.abs(fit.slope) * stats.norm.isf(0.025) / stats.norm.isf(fit.least_p / 2)
    return np.clip(p, fit.least_p, 1), np.maximum(margin, least_margin)


def _log_orders(columns: np.ndarray, by_surgeon: sparse.csr_array) -> np.ndarray:
    """Return (surgeons, columns): the logarithm of the number of distinct orders of each surgeon's values."""
    surgeons, rows = by_surgeon.argmax(axis=0), np.arange(len(columns))[:, None]
    keys = np.sort(surgeons[:, None] * len(columns) + stats.rankdata(columns.round(9), "min", axis=0), axis=0)
    first_alike = np.maximum.accumulate(np.where(np.diff(keys, axis=0, prepend=-1) > 0, rows, 0))
    ties = _members(np.sort(surgeons)) @ np.log(rows - first_alike + 1)
    return gammaln(by_surgeon.sum(axis=1) + 1)[:, None] - ties


def _members(groups: np.ndarray) -> sparse.csr_array:
    """Return (groups, cases), which is 1 where the case is in the group."""
    places = np.unique(groups, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(places)), (places, np.arange(len(places)))))
