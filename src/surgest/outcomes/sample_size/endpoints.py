"""What the size of a study depends on. Each kind of outcome has an endpoint of its own.

A `slope` is the effect of one standard deviation of a normal feature: the logarithm of a ratio, or a difference in
standard deviations of the outcome. A `performance` is an AUC, a C-index or an R².
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import exp, expm1, log
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from surgest.outcomes.sample_size import criteria

_PREDICTOR = np.linspace(-6, 6, 161)
_WEIGHTS = np.exp(-(_PREDICTOR**2) / 2) / np.exp(-(_PREDICTOR**2) / 2).sum()
_TINY = 1e-300

# The concordance at this slope is above 0.95 for every endpoint.
STEEPEST_SLOPE = 30
# A smaller level would be lost in rounding.
NEGLIGIBLE_SHARE = 1e-9


@dataclass(frozen=True)
class LatentError:
    """The distribution of the latent error."""

    cdf: Callable[[np.ndarray], np.ndarray]
    density: Callable[[np.ndarray], np.ndarray]


LOGIT = LatentError(expit, lambda z: expit(z) * expit(-z))
COMPLEMENTARY_LOG_LOG = LatentError(lambda z: -np.expm1(-np.exp(z)), lambda z: np.exp(z - np.exp(z)))


class CumulativeLinkModel:
    """P(level <= k | x) = cdf(threshold k + slope x) for a standard normal x, with the levels' overall `shares`.

    Logistic, proportional-odds and grouped proportional-hazards regression are all such models (McCullagh, JRSS B
    1980). So one table of probabilities gives, by quadrature, what other software finds by simulation.
    """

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


class ValidationSize(NamedTuple):
    """The fewest cases that give a precise figure of each sort."""

    discrimination: int
    calibration: int


class Endpoint(ABC):
    """An outcome's distribution, as far as a sample size needs it. Cases are independent here.

    A subclass's fields are named after the arguments of `plan_study` that give them, and have a plan's defaults.
    """

    # What its performance and its effect are called, and the arguments of `plan_study` that give them.
    performance_name: ClassVar[str]
    performance_argument: ClassVar[str]
    effect_name: ClassVar[str]
    effect_argument: ClassVar[str]
    effect_unit: ClassVar[str] = ""
    # Where nothing is known, Riley et al. (BMJ 2020) advise 15 % of the largest possible R², near an AUC of 0.7.
    usual_performance: ClassVar[float]
    moderate_effect: ClassVar[float]
    # Beyond this, a detectable effect would only mislead.
    largest_effect: ClassVar[float]
    # The name of the formula that `null_information` gives.
    formula: ClassVar[str]
    # How a plan's sentences on the aims of development and of validation end.
    development_aim: ClassVar[str]
    validation_aim: ClassVar[str]

    @classmethod
    @abstractmethod
    def of(cls, values: np.ndarray) -> Self:
        """Return the endpoint of a cohort that has these values."""

    def performance_in_words(self, performance: float) -> str:
        return f"an anticipated {self.performance_name} of {performance:g}"

    def effect_in_words(self, effect: float, digits: int = 3) -> str:
        article = "an" if self.effect_name[0] in "aeiou" else "a"
        return f"{article} {self.effect_name} of {effect:.{digits}g}{self.effect_unit}"

    def events(self, cases: int) -> int | None:
        """Return how many events so many cases are expected to have, or None if the outcome has no events."""
        return None

    @abstractmethod
    def in_words(self) -> str:
        """Return the words that follow "The outcome is"."""

    @abstractmethod
    def slope(self, effect: float) -> float:
        """Return the size of an effect on the scale of the regression."""

    @abstractmethod
    def effect(self, slope: float) -> float:
        """Return the effect that has this slope."""

    @abstractmethod
    def null_information(self) -> float:
        """Return one case's Fisher information about a slope of zero."""

    @abstractmethod
    def likelihood_ratio(self, slope: float) -> float:
        """Return what one case adds to the likelihood-ratio statistic: for a small slope, slope² `null_information`."""

    @abstractmethod
    def cases_to_develop(self, parameters: int, performance: float) -> int:
        """Return the fewest cases that meet all the criteria for developing a model."""

    @abstractmethod
    def cases_to_validate(self, performance: float) -> ValidationSize:
        """Return the fewest cases that validate a model of this performance."""


class RatioEndpoint(Endpoint):
    """An outcome that follows a cumulative link model, whose effects are ratios."""

    performance_name, performance_argument, usual_performance = "C-index", "c_index", 0.7
    effect_name, effect_argument, moderate_effect, largest_effect = "odds ratio", "ratio", 1.5, 20.0
    development_aim = f"the overall risk to within {criteria.RISK_MARGIN:g}"
    validation_aim = "and for observed over expected (Riley et al., Stat Med 2021)"
    latent_error: ClassVar[LatentError] = LOGIT

    @abstractmethod
    def shares(self) -> np.ndarray:
        """Return the shares of the levels, which are all above zero."""

    @abstractmethod
    def risk(self) -> float:
        """Return the share of yes in the binary outcome that stands in where a criterion exists only for those."""

    def slope(self, effect: float) -> float:
        return abs(log(effect))

    def effect(self, slope: float) -> float:
        return exp(slope)

    def likelihood_ratio(self, slope: float) -> float:
        return self._model(slope).likelihood_ratio()

    def r_squared(self, performance: float) -> float:
        """Return Cox and Snell's R² of a model with this concordance, whose linear predictor is normal."""
        return -expm1(-self.likelihood_ratio(self._slope_with(performance)))

    def max_r_squared(self) -> float:
        """Return Cox and Snell's R² of a perfect model."""
        shares = self.shares()
        return -expm1(2 * shares @ np.log(shares))

    def cases_to_develop(self, parameters: int, performance: float) -> int:
        r_squared = self.r_squared(performance)
        return max(
            criteria.for_shrinkage(parameters, r_squared),
            criteria.for_optimism(parameters, r_squared, self.max_r_squared()),
            criteria.for_overall_risk(self.risk()),
        )

    def cases_to_validate(self, performance: float) -> ValidationSize:
        slope = self._slope_with(performance)
        calibration_slope = criteria.for_calibration_slope(slope**2 * self._model(slope).information())
        calibration = max(calibration_slope, criteria.for_observed_over_expected(self.risk()))
        return ValidationSize(criteria.for_auc(performance, self.risk()), calibration)

    def _model(self, slope: float) -> CumulativeLinkModel:
        return CumulativeLinkModel(self.shares(), self.latent_error, slope)

    def _slope_with(self, concordance: float) -> float:
        def excess(slope: float) -> float:
            return self._model(slope).concordance() - concordance

        # It is imported late, since analysing a video imports this module and never needs it.
        from scipy.optimize import brentq

        return brentq(excess, 0, 2 if excess(2) > 0 else STEEPEST_SLOPE, rtol=1e-6)
