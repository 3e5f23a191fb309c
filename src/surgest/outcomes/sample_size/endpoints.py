"""What the size of a study depends on, for each kind of outcome.

A `slope` is the effect of one standard deviation of a normal feature: the logarithm of a ratio, or a difference in
standard deviations of the outcome. A `performance` is an AUC, a C-index or an R².
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import exp, expm1, log, log1p
from typing import ClassVar

import numpy as np

from surgest.core.errors import InputError
from surgest.outcomes.sample_size import criteria
from surgest.outcomes.sample_size.cumulative_link import COMPLEMENTARY_LOG_LOG, LOGIT, CumulativeLinkModel, Link

# So many intervals of time lose about 1 % of the information in exact times, at most.
_TIME_INTERVALS = 100
# Its concordance is above 0.95 for every endpoint.
_STEEPEST_SLOPE = 30
# Shares that are typed to two decimals, such as three times 0.33, need not add up exactly.
_SUM_TOLERANCE = 0.0201
# A smaller level would be lost in rounding.
_NEGLIGIBLE_SHARE = 1e-9


class Endpoint(ABC):
    """An outcome's distribution, as far as a sample size needs it. Cases are independent here."""

    performance_name: ClassVar[str]
    # Where nothing is known, Riley et al. (BMJ 2020) advise 15 % of the largest possible R², near an AUC of 0.7.
    usual_performance: ClassVar[float]
    effect_name: ClassVar[str]
    moderate_effect: ClassVar[float]
    # Beyond this, a detectable effect would only mislead.
    largest_effect: ClassVar[float]
    # Whose formula `null_information` gives.
    formula: ClassVar[str]

    def events(self, cases: int) -> int | None:
        """How many events so many cases are expected to have, if the outcome has events."""
        return None

    @abstractmethod
    def in_words(self) -> str:
        """What follows "The outcome is"."""

    @abstractmethod
    def slope(self, effect: float) -> float:
        """The size of an effect on the scale of the regression."""

    @abstractmethod
    def effect(self, slope: float) -> float:
        """The inverse of `slope`."""

    @abstractmethod
    def null_information(self) -> float:
        """One case's Fisher information about a slope of zero."""

    @abstractmethod
    def likelihood_ratio(self, slope: float) -> float:
        """What one case adds to the likelihood-ratio statistic. For a small slope it is slope² `null_information`."""

    @abstractmethod
    def cases_to_develop(self, parameters: int, performance: float) -> int:
        """The fewest cases that meet all the criteria for developing a model."""

    @abstractmethod
    def cases_to_validate(self, performance: float) -> dict[str, int]:
        """The fewest cases that give a precise `discrimination`, and a precise `calibration`."""


@dataclass(frozen=True)
class ContinuousEndpoint(Endpoint):
    """A number, studied by linear regression. The slope is then the correlation."""

    performance_name = "R²"
    usual_performance = 0.15
    effect_name = "difference"
    moderate_effect = 0.3
    largest_effect = 0.95
    formula = "the formula for a slope"

    def in_words(self) -> str:
        return "continuous"

    def slope(self, effect: float) -> float:
        return abs(effect)

    def effect(self, slope: float) -> float:
        return slope

    def null_information(self) -> float:
        return 1.0

    def likelihood_ratio(self, slope: float) -> float:
        return -log1p(-(slope**2))

    def cases_to_develop(self, parameters: int, performance: float) -> int:
        return criteria.for_linear_model(parameters, performance)

    def cases_to_validate(self, performance: float) -> dict[str, int]:
        """Archer et al., Stat Med 2021. The slope and the residual variance each spend one case on the mean."""
        slope = criteria.for_calibration_slope(performance / (1 - performance))
        return {
            "discrimination": criteria.for_r_squared(performance),
            "calibration": max(slope, criteria.RESIDUAL_SD_CASES) + 1,
        }


class _RatioEndpoint(Endpoint):
    """An outcome that follows a cumulative link model, whose effects are ratios."""

    performance_name = "C-index"
    usual_performance = 0.7
    effect_name = "odds ratio"
    moderate_effect = 1.5
    largest_effect = 20.0
    _link: ClassVar[Link] = LOGIT

    @abstractmethod
    def _shares(self) -> np.ndarray:
        """Of the levels, all above zero."""

    @abstractmethod
    def _risk(self) -> float:
        """The share of yes in the yes-or-no outcome that stands in, where a criterion is published only for those."""

    def slope(self, effect: float) -> float:
        return abs(log(effect))

    def effect(self, slope: float) -> float:
        return exp(slope)

    def likelihood_ratio(self, slope: float) -> float:
        return self._model(slope).likelihood_ratio()

    def r_squared(self, performance: float) -> float:
        """Cox and Snell's R² of a model with this concordance, whose linear predictor is normal."""
        return -expm1(-self.likelihood_ratio(self._slope_with(performance)))

    def max_r_squared(self) -> float:
        """Cox and Snell's R² of a perfect model."""
        shares = self._shares()
        return -expm1(2 * shares @ np.log(shares))

    def cases_to_develop(self, parameters: int, performance: float) -> int:
        r_squared = self.r_squared(performance)
        return max(
            criteria.for_shrinkage(parameters, r_squared),
            criteria.for_optimism(parameters, r_squared, self.max_r_squared()),
            criteria.for_overall_risk(self._risk()),
        )

    def cases_to_validate(self, performance: float) -> dict[str, int]:
        slope = self._slope_with(performance)
        calibration_slope = criteria.for_calibration_slope(slope**2 * self._model(slope).information())
        return {
            "discrimination": criteria.for_auc(performance, self._risk()),
            "calibration": max(calibration_slope, criteria.for_observed_over_expected(self._risk())),
        }

    def _model(self, slope: float) -> CumulativeLinkModel:
        return CumulativeLinkModel(self._shares(), self._link, slope)

    def _slope_with(self, concordance: float) -> float:
        def excess(slope: float) -> float:
            return self._model(slope).concordance() - concordance

        # Late, since analysing a video imports this module and never needs it.
        from scipy.optimize import brentq

        return brentq(excess, 0, 2 if excess(2) > 0 else _STEEPEST_SLOPE, rtol=1e-6)


@dataclass(frozen=True)
class BinaryEndpoint(_RatioEndpoint):
    """Yes or no, studied by logistic regression. `share` is that of yes, which counts as the event."""

    share: float

    performance_name = "AUC"
    formula = "Hsieh's formula"

    def __post_init__(self) -> None:
        if not 0 < self.share < 1:
            raise InputError(f"The share of cases with the event must be above 0 and below 1, not {self.share:g}.")

    def events(self, cases: int) -> int:
        return round(cases * float(self.share))

    def in_words(self) -> str:
        return f"binary, with the event in {self.share * 100:.3g} % of cases"

    def null_information(self) -> float:
        """Hsieh, Bloch and Larsen, Stat Med 1998."""
        return self.share * (1 - self.share)

    def _shares(self) -> np.ndarray:
        return np.array([1 - self.share, self.share])

    def _risk(self) -> float:
        return self.share


@dataclass(frozen=True)
class OrdinalEndpoint(_RatioEndpoint):
    """Ordered levels, studied by proportional odds. `shares` go from the lowest level up, and may hold zeros."""

    shares: tuple[float, ...]

    formula = "Whitehead's formula"

    def __post_init__(self) -> None:
        if wrong := [share for share in self.shares if not 0 <= share <= 1]:
            raise InputError(f"The share of a level must be from 0 to 1, not {wrong[0]:g}.")
        if abs(sum(self.shares) - 1) > _SUM_TOLERANCE:
            raise InputError(f"The shares of the levels must add up to 1, not {sum(self.shares):g}.")
        if len(self._shares()) < 2:
            raise InputError("At least two levels must have a share above 0.")

    def in_words(self) -> str:
        return "ordinal, and its levels have the shares " + ", ".join(f"{share:.3g}" for share in self.shares)

    def null_information(self) -> float:
        """Whitehead, Stat Med 1993."""
        return float(1 - (self._shares() ** 3).sum()) / 3

    def _shares(self) -> np.ndarray:
        return np.array([share for share in self.shares if share > _NEGLIGIBLE_SHARE]) / sum(self.shares)

    def _risk(self) -> float:
        """The smaller side of the most even cut."""
        below = self._shares().cumsum()[:-1]
        return float(np.minimum(below, 1 - below).max())


@dataclass(frozen=True)
class TimeToEventEndpoint(_RatioEndpoint):
    """A censored time, studied by Cox regression. `event_share` is the share of cases whose event is seen.

    All cases are taken to be followed equally long.
    """

    event_share: float

    effect_name = "hazard ratio"
    formula = "Hsieh and Lavori's formula"
    _link = COMPLEMENTARY_LOG_LOG

    def __post_init__(self) -> None:
        if not 0 < self.event_share <= 1:
            raise InputError(
                f"The share of cases whose event is seen must be above 0 and at most 1, not {self.event_share:g}."
            )

    def events(self, cases: int) -> int:
        return round(cases * float(self.event_share))

    def in_words(self) -> str:
        return f"the time to an event that is seen in {self.event_share * 100:.3g} % of cases"

    def null_information(self) -> float:
        """Schoenfeld, Biometrics 1983; Hsieh and Lavori, Control Clin Trials 2000."""
        return self.event_share

    def max_r_squared(self) -> float:
        """From the likelihood of an exponential model (Riley et al., BMJ 2020)."""
        return -expm1(2 * self.event_share * (log(self.event_share) - 1))

    def _shares(self) -> np.ndarray:
        intervals = np.full(_TIME_INTERVALS, self.event_share / _TIME_INTERVALS)
        return np.append(intervals, 1 - self.event_share) if self.event_share < 1 - _NEGLIGIBLE_SHARE else intervals

    def _risk(self) -> float:
        """By the end of follow-up, or by the median time if that comes first."""
        return min(self.event_share, 0.5)
