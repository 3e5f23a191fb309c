"""Each kind of outcome as a regression to which every case adds terms of its own, so that its pull can be bounded.

A case has one or more terms. Each term's linear predictor is the case's score plus that term's intercept.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, logsumexp

from surgest.outcomes.regression.objectives import MAX_SCORE
from surgest.stats.censoring import times_and_events

# The time to the horizon is cut into so many equal intervals, each with a hazard of its own.
INTERVALS = 4


class Regression(ABC):
    """It holds nothing that was learned from cases."""

    @property
    def even_intercepts(self) -> np.ndarray:
        """One for each term, at which the outcome is as likely to be high as low."""
        return np.zeros(1)

    @abstractmethod
    def residuals(self, values: np.ndarray, linear: np.ndarray) -> np.ndarray:
        """Expected less observed (cases, terms). A row depends on its own case alone, and seldom sums to over 1."""

    @abstractmethod
    def calibration(self, intercepts: np.ndarray) -> tuple[float, float, tuple[float, ...]]:
        """The `intercept`, `slope` and `baseline` of a `PredictorConfig`."""

    def cut(self, mean: float) -> float:
        """The outcome above which a case counts as higher."""
        return mean


class Logistic(Regression):
    def residuals(self, values: np.ndarray, linear: np.ndarray) -> np.ndarray:
        return expit(linear) - values[:, None]

    def calibration(self, intercepts: np.ndarray) -> tuple[float, float, tuple[float, ...]]:
        return float(intercepts[0]), 1.0, ()

    def cut(self, mean: float) -> float:
        return 0.0


@dataclass(frozen=True)
class Huber(Regression):
    """Least squares, but for errors of over half the range. Its scale makes it as steep as a logistic regression."""

    low: float
    high: float

    def residuals(self, values: np.ndarray, linear: np.ndarray) -> np.ndarray:
        scaled = (2 * values.clip(self.low, self.high) - self.low - self.high) / (self.high - self.low)
        return (linear / 4 - scaled[:, None]).clip(-1, 1)

    def calibration(self, intercepts: np.ndarray) -> tuple[float, float, tuple[float, ...]]:
        slope = (self.high - self.low) / 8
        return float((self.low + self.high) / 2 + slope * intercepts[0]), slope, ()


@dataclass(frozen=True)
class ProportionalOdds(Regression):
    """A logistic term for each cut between levels."""

    levels: int

    @property
    def even_intercepts(self) -> np.ndarray:
        return -logit(np.arange(1, self.levels) / self.levels)

    def residuals(self, values: np.ndarray, linear: np.ndarray) -> np.ndarray:
        return (expit(linear) - (values[:, None] > np.arange(self.levels - 1))) / (self.levels - 1)

    def calibration(self, intercepts: np.ndarray) -> tuple[float, float, tuple[float, ...]]:
        # Noise can put the cuts out of order, which would give a level a negative chance.
        return 0.0, 1.0, tuple(np.sort(intercepts)[::-1].tolist())


@dataclass(frozen=True)
class GroupedHazards(Regression):
    """Proportional hazards in discrete time (Prentice and Gloeckler 1978), since Cox's risk sets tie cases together.

    A case that is censored within an interval counts for the part of it that was followed, as in a life table.
    """

    horizon: float

    @property
    def even_intercepts(self) -> np.ndarray:
        return np.full(INTERVALS, np.log(INTERVALS / np.log(2)))

    def residuals(self, values: np.ndarray, linear: np.ndarray) -> np.ndarray:
        times, seen = times_and_events(values)
        place, intervals = (times / self.horizon * INTERVALS)[:, None], np.arange(INTERVALS)
        event = seen[:, None] & (np.maximum(np.ceil(place) - 1, 0) == intervals)
        at_risk = np.where(event, 1, (place - intervals).clip(0, 1))
        survives = np.exp(-np.exp(np.minimum(-linear, MAX_SCORE)))
        # Halved, since the hazards of the intervals that a case outlived add to the residual of its event.
        return at_risk * (survives - ~event) / 2

    def calibration(self, intercepts: np.ndarray) -> tuple[float, float, tuple[float, ...]]:
        return 0.0, 1.0, (float(logsumexp(-intercepts)),)

    def cut(self, mean: float) -> float:
        return self.horizon
