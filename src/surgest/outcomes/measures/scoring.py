"""The interface by which a kind of outcome has its predictions measured."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from surgest.outcomes.measures.measure import Headline, Measure
from surgest.outcomes.measures.pairs import PairMeasure
from surgest.outcomes.regression.objectives import Objective
from surgest.outcomes.regression.ridge import calibration_slope
from surgest.stats.bootstrap import mean_of_defined

# The usual rule for validating a model.
MIN_EVENTS = 100
CalibrationTerms = tuple[np.ndarray, np.ndarray, type[Objective]]
# Whether each outcome lies above a cut, and the predicted chance that it does.
Dichotomy = tuple[np.ndarray, np.ndarray]


class GroupMeasure(NamedTuple):
    """A measure that the fairness audit compares between groups."""

    metric: Callable[[Any, Any], float]
    truth: np.ndarray
    predicted: np.ndarray
    # Each case's part: the metric is their mean, and NaN where the case does not count. Resampling these takes
    # microseconds where a MetricFrame takes milliseconds. None if the metric is no mean.
    parts: np.ndarray | None
    # It is None for a measure that may rightly differ between groups, and so is never flagged.
    tolerance: float | None

    def of(self, rows: np.ndarray) -> float:
        """Return the measure over these rows."""
        if self.parts is None:
            return self.metric(self.truth[rows], self.predicted[rows])
        return mean_of_defined(self.parts[rows])


@dataclass(frozen=True)
class Scoring(ABC):
    """The measures of one kind of outcome. Arrays are (cases,), and `observed` is on the scale of `predicted`.

    It imports scikit-learn and fairlearn inside the methods that need them, since predicting does not.
    """

    # The kind's own settings.
    options: Any

    headline: ClassVar[Headline]
    # The columns of a study's table of measures.
    shown: ClassVar[tuple[Measure, ...]]
    # The measures of `group_measures` that the fairness gate limits, and its others.
    gated: ClassVar[tuple[Measure, ...]]
    ungated: ClassVar[tuple[Measure, ...]] = ()
    # It is set where a prediction is the chance of yes, so that a threshold for each group can mitigate unfairness.
    decision_threshold: ClassVar[float | None] = None

    @abstractmethod
    def pair_measures(self, values: np.ndarray) -> dict[Measure, PairMeasure]:
        """Return the headline, and any other measure that compares pairs of cases, as weights of the pairs."""

    def headline_pairs(self, values: np.ndarray) -> PairMeasure:
        """Return the headline as weights of the pairs of cases."""
        return self.pair_measures(values)[self.headline]

    def ranking(self, values: np.ndarray, predicted: np.ndarray) -> float:
        """Return the headline over all pairs, which is fair only to the predictions of one model."""
        return self.headline_pairs(values).of(predicted) if len(values) > 1 else math.nan

    @abstractmethod
    def errors(self, observed: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
        """Return by name the measures that a constant prediction has too."""

    @abstractmethod
    def calibration_terms(self, values: np.ndarray, predicted: np.ndarray) -> CalibrationTerms:
        """Return the scores, the targets and the objective of the regression whose slope is the calibration slope."""

    def calibration_slope(self, values: np.ndarray, predicted: np.ndarray) -> float:
        """Return the calibration slope of one model's predictions."""
        scores, targets, objective = self.calibration_terms(values, predicted)
        return calibration_slope(scores, objective(targets))

    @abstractmethod
    def calibration_intercept(self, values: np.ndarray, predicted: np.ndarray) -> float:
        """Return the intercept at a slope of 1. It is above 0 where `observed_over_expected` is above 1."""

    def observed_over_expected(self, values: np.ndarray, predicted: np.ndarray) -> float:
        """Return the ratio of the means, or NaN where values are negative, since a ratio then means nothing."""
        return float(values.mean() / predicted.mean()) if values.min() >= 0 and predicted.mean() > 0 else math.nan

    def dichotomy(
        self, observed: np.ndarray, predicted: np.ndarray, chances: Mapping[str, np.ndarray], cut: float
    ) -> Dichotomy | None:
        """Return what net benefit is computed from, or None if no chance is predicted. `chances` are by level."""
        return observed, predicted

    @abstractmethod
    def case_losses(self, values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Return each case's loss for the privacy audit. It has no unit, so that several outcomes can be averaged."""

    @abstractmethod
    def too_few_cases(self, values: np.ndarray) -> str | None:
        """Return why these cases cannot validate a model, or None if they can."""

    def gap_limit(self, rate: float, error: float, spread: float) -> float:
        """Return how far groups may differ, given the limits on a rate and on an error in units of `spread`."""
        return rate

    @abstractmethod
    def group_measures(self, observed: np.ndarray, predicted: np.ndarray, tolerance: float) -> dict[str, GroupMeasure]:
        """Return by name what the fairness audit compares between groups. `tolerance` is from `gap_limit`."""
