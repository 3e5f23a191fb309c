"""The population that a plan assumes: ordered levels that depend on one normal predictor.

Logistic, proportional-odds and grouped proportional-hazards regression are all cumulative link models (McCullagh,
JRSS B 1980). So one table of probabilities gives, by quadrature, what other software finds by simulation.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

_PREDICTOR = np.linspace(-6, 6, 161)
_WEIGHTS = np.exp(-(_PREDICTOR**2) / 2) / np.exp(-(_PREDICTOR**2) / 2).sum()
_TINY = 1e-300


@dataclass(frozen=True)
class LatentError:
    """The distribution of the latent error."""

    cdf: Callable[[np.ndarray], np.ndarray]
    density: Callable[[np.ndarray], np.ndarray]


LOGIT = LatentError(expit, lambda z: expit(z) * expit(-z))
COMPLEMENTARY_LOG_LOG = LatentError(lambda z: -np.expm1(-np.exp(z)), lambda z: np.exp(z - np.exp(z)))


class CumulativeLinkModel:
    """P(level <= k | x) = cdf(threshold k + slope x) for a standard normal x, with the levels' overall `shares`."""

    def __init__(self, shares: np.ndarray, error: LatentError, slope: float) -> None:
        self._error = error
        # (predictor values, thresholds)
        self._latent = slope * _PREDICTOR[:, None] + _thresholds(shares, error, slope)
        # (predictor values, levels)
        self._chances = np.maximum(np.diff(error.cdf(self._latent), prepend=0, append=1), _TINY)

    def likelihood_ratio(self) -> float:
        """Return what one case is expected to add to the likelihood-ratio statistic of the slope."""
        return float(2 * _WEIGHTS @ (self._chances * np.log(self._chances / (_WEIGHTS @ self._chances))).sum(axis=1))

    def concordance(self) -> float:
        """Return the share of pairs with different levels that the predictor puts in order: the AUC, for two levels."""
        joint = _WEIGHTS[:, None] * self._chances
        higher_level = joint.sum(axis=1, keepdims=True) - joint.cumsum(axis=1)
        concordant = joint * (higher_level.cumsum(axis=0) - higher_level / 2)
        return float(concordant.sum() / (joint * higher_level.sum(axis=0)).sum())

    def information(self) -> float:
        """Return one case's Fisher information about the slope, when the thresholds are estimated too."""
        density = self._error.density(self._latent)
        by_slope = _PREDICTOR[:, None] * np.diff(density, prepend=0, append=0)
        # A chance that is lost in rounding carries no information, and must not divide.
        inverse = np.where(self._chances > 1e-12, 1 / self._chances, 0)
        of_slope = _WEIGHTS @ (by_slope**2 * inverse).sum(axis=1)
        shared = _WEIGHTS @ (-density * np.diff(by_slope * inverse))
        diagonal = _WEIGHTS @ (density**2 * (inverse[:, :-1] + inverse[:, 1:]))
        neighbours = -_WEIGHTS @ (density[:, :-1] * density[:, 1:] * inverse[:, 1:-1])
        of_thresholds = np.diag(diagonal) + np.diag(neighbours, 1) + np.diag(neighbours, -1)
        return float(of_slope - shared @ np.linalg.solve(of_thresholds, shared))


def _thresholds(shares: np.ndarray, error: LatentError, slope: float) -> np.ndarray:
    """Return the thresholds that give these shares, by inverting the overall distribution on the logit scale."""
    grid = np.linspace(-1, 1, 201) * (20 + 6 * slope)
    overall = _WEIGHTS @ error.cdf(slope * _PREDICTOR[:, None] + grid)
    wanted = shares.cumsum()[:-1]
    thresholds = np.interp(logit(wanted), logit(overall.clip(_TINY, 1 - 1e-15)), grid)
    # One step of Newton's method removes the error of the interpolation.
    latent = slope * _PREDICTOR[:, None] + thresholds
    return thresholds - (_WEIGHTS @ error.cdf(latent) - wanted) / (_WEIGHTS @ error.density(latent))
