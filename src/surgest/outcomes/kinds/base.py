"""What a kind of outcome must say. Every kind is held to the checks in tests/outcomes/test_outcome_kinds.py.

A kind imports scikit-learn and fairlearn inside the methods that need them, since predicting does not.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from surgest.cohort.tables.columns import CellFormat
from surgest.outcomes.measures.pairs import PairMeasure
from surgest.outcomes.regression.effect_models import Fit
from surgest.outcomes.regression.links import Regression
from surgest.outcomes.regression.objectives import Objective
from surgest.outcomes.regression.ridge import calibration_slope
from surgest.outcomes.sample_size.endpoints import Endpoint
from surgest.outcomes.settings import Outcome
from surgest.stats.bootstrap import mean_of_defined

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The usual rule for validating a model.
MIN_EVENTS = 100
CalibrationTerms = tuple[np.ndarray, np.ndarray, type[Objective]]


class Words(NamedTuple):
    """How the pages speak of an outcome."""

    # By the outcome's `better`, what goes before "is better".
    better: Mapping[str, str]
    # What goes before the outcome's name in "cases with", for those with the higher outcome.
    higher: str
    # What a prediction and the mean outcome are called, and the format of both.
    prediction: str
    mean: str
    amount: str
    # The format of a prediction that stands without a heading.
    estimate: str
    # For the model card: the model's output, and the cohort's outcomes as a format of `mean` and `total`.
    output: str
    cohort: str
    # The linear model's name, and what an effect above its null value means.
    regression: str
    effect: str
    # How a linear model's score becomes a prediction. `b` stands for the predictor's `baseline`.
    formula: str
    figure: str
    figure_caption: str = ""
    association_note: str = ""
    # The differentially private model's name, if it is not `regression`.
    private_regression: str = ""


class GroupMeasure(NamedTuple):
    """What the fairness audit compares between groups."""

    metric: Callable[[Any, Any], float]
    truth: np.ndarray
    predicted: np.ndarray
    # Each case's part: the metric is their mean, and NaN where the case does not count. Resampling these takes
    # microseconds where a MetricFrame takes milliseconds. None if the metric is no mean.
    parts: np.ndarray | None
    # None for a measure that may rightly differ between groups, and so is never flagged.
    tolerance: float | None

    def of(self, rows: np.ndarray) -> float:
        if self.parts is None:
            return self.metric(self.truth[rows], self.predicted[rows])
        return mean_of_defined(self.parts[rows])


@dataclass(frozen=True)
class OutcomeKind(ABC):
    """Arrays are (cases,). `values` are as the cells were read, and only their kind knows what they mean.

    `targets` are the values as the learners are given them. A learner gives `scores`, which `inverse_link` turns into
    what is `predicted`, and `observed` is on the scale of that. A table of `predictions` is indexed by case, with
    `value` and `prediction` among its columns. That of a cross-validation also has `repeat` and `fold`, and a row for
    each case in each partition.
    """

    outcome: Outcome

    # The headline measure, which `ranking` computes, and its value for a model that knows nothing.
    measure: ClassVar[str]
    chance: ClassVar[float]
    # What a validation's observed over expected and its intercept are of.
    calibration_note: ClassVar[str]
    # The columns of the study's table of measures.
    shown_measures: ClassVar[tuple[str, ...]]
    # Those of `group_measures` that the fairness gate limits.
    gated_measures: ClassVar[tuple[str, ...]]
    objective: ClassVar[type[Objective]]
    # LightGBM's name for the objective, where it has one.
    lightgbm_objective: ClassVar[str | None] = None
    # The ridge penalty is multiplied by this, so that it shrinks every kind alike.
    penalty_scale: ClassVar[float] = 1
    # What `fit_effect` estimates. Of a ratio, it gives the log.
    effect_measure: ClassVar[str]
    # Minus one where a greater effect means a lower outcome, as a greater hazard means a shorter time.
    effect_sign: ClassVar[int] = 1
    # What `assumption_p` tests, if the effect's model assumes anything beyond its form.
    assumption: ClassVar[str | None] = None
    # Set where a prediction is the probability of yes, so that a threshold for each group can mitigate unfairness.
    decision_threshold: ClassVar[float | None] = None
    # Set where the kind itself, and not the cohort, says which values count as higher: those above this.
    fixed_cut: ClassVar[float | None] = None

    # Reading the values.

    @property
    @abstractmethod
    def cells(self) -> CellFormat: ...

    def settled(self, values: np.ndarray) -> Outcome:
        """The outcome, with whatever its settings leave to the cohort filled in."""
        return self.outcome

    def obstacle(self, values: np.ndarray) -> str | None:
        """Why nothing can be learned from these values, if so."""
        return None if np.ptp(values) else f"every case has the same value, {self.show(values[0])}"

    def cohort_obstacle(self, values: np.ndarray) -> str | None:
        """The same for a whole study, of which a kind may ask more than of one fold."""
        return self.obstacle(values)

    def order(self, values: np.ndarray) -> np.ndarray:
        """Numbers that rise with the outcome."""
        return values

    def observed(self, values: np.ndarray) -> np.ndarray:
        """What a perfect model would have predicted."""
        return values

    def cut(self, values: np.ndarray) -> float:
        """Where the higher outcomes begin. By default, the value that makes the two groups most even."""
        return even_cut(values)

    def above(self, values: np.ndarray, cut: float) -> np.ndarray:
        """1 for a higher outcome, 0 for a lower one, and NaN where that is not known."""
        return np.where(np.isnan(values), np.nan, values > cut)

    # Learning.

    def target_scale(self, values: np.ndarray) -> tuple[float, float]:
        """The centre and the spread that turn values into targets."""
        return 0.0, 1.0

    def null_score(self, targets: np.ndarray) -> float:
        """The score of a model that has learned nothing."""
        return 0.0

    def reference_score(self, targets: np.ndarray, scores: np.ndarray) -> float:
        """The score of a fitted model that stands for `null_score`, given its scores of its training cases."""
        return self.null_score(targets)

    def baseline(self, targets: np.ndarray, scores: np.ndarray) -> tuple[float, ...]:
        """What `inverse_link` needs beside a score, fitted to calibrated scores."""
        return ()

    @abstractmethod
    def inverse_link(self, scores: np.ndarray, baseline: tuple[float, ...]) -> np.ndarray: ...

    def level_chances(self, scores: np.ndarray, baseline: tuple[float, ...]) -> dict[str, np.ndarray]:
        """For a kind whose prediction sums up the chances of several levels."""
        return {}

    @abstractmethod
    def private_regression(self, limits: tuple[float, float] | None) -> Regression:
        """What a differentially private model fits. `limits` are the user's lowest and highest possible value."""

    # Measuring.

    @abstractmethod
    def pair_measures(self, values: np.ndarray) -> dict[str, PairMeasure]:
        """The headline measure, and any other that compares pairs of cases."""

    def ranking(self, values: np.ndarray, predicted: np.ndarray) -> float:
        """The headline measure, over all pairs. It is fair only to the predictions of one model."""
        return self.pair_measures(values)[self.measure].of(predicted) if len(values) > 1 else math.nan

    @abstractmethod
    def errors(self, observed: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
        """The measures that a constant prediction has too."""

    @abstractmethod
    def calibration_terms(self, values: np.ndarray, predicted: np.ndarray) -> CalibrationTerms:
        """The scores, the targets and the objective of the regression whose slope is the calibration slope."""

    def calibration_slope(self, values: np.ndarray, predicted: np.ndarray) -> float:
        """Of the predictions of one model."""
        scores, targets, objective = self.calibration_terms(values, predicted)
        return calibration_slope(scores, objective(targets))

    @abstractmethod
    def calibration_intercept(self, values: np.ndarray, predicted: np.ndarray) -> float:
        """With the slope fixed at 1. It is above 0 where `observed_over_expected` is above 1."""

    def observed_over_expected(self, values: np.ndarray, predicted: np.ndarray) -> float:
        """NaN where values can be negative, since a ratio then means nothing."""
        return float(values.mean() / predicted.mean()) if values.min() >= 0 and predicted.mean() > 0 else math.nan

    def dichotomy(
        self, values: np.ndarray, predicted: np.ndarray, chances: Mapping[str, np.ndarray], cut: float
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """For net benefit: whether each outcome lies above the cut, and the predicted chance that it does.

        `chances` are from `level_chances`. None for a kind that predicts no chance.
        """
        return self.observed(values), predicted

    @abstractmethod
    def case_losses(self, values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """For the privacy audit. They have no unit, so that those of several outcomes can be averaged."""

    @abstractmethod
    def too_few_cases(self, values: np.ndarray) -> str | None:
        """Why these cases cannot validate a model, if so."""

    @abstractmethod
    def endpoint(self, values: np.ndarray) -> Endpoint:
        """For the formulas of sample size."""

    @abstractmethod
    def deciding_groups(self, values: np.ndarray, groups: np.ndarray) -> int:
        """How many of the groups an interval rests on."""

    def paper_metrics(self, predictions: pd.DataFrame) -> dict[str, Any]:
        """What the paper's protocol adds to a study's metrics."""
        return {}

    # Effects, associations and fairness.

    @abstractmethod
    def fit_effect(self, values: np.ndarray, design: np.ndarray, surgeons: np.ndarray | None) -> Fit:
        """Of the design's first column, as in `effect_models`. With `surgeons`, it is the effect within them."""

    def assumption_p(self, values: np.ndarray, design: np.ndarray) -> float:
        return math.nan

    @abstractmethod
    def exposure(self, values: np.ndarray) -> np.ndarray:
        """What each feature is regressed on. It rises with the outcome, on a scale that makes the slope Cohen's d."""

    @abstractmethod
    def gap_limit(self, rate: float, error: float, spread: float) -> float:
        """How far groups may differ, given the limits on a rate and on an error in units of the outcome's `spread`."""

    @abstractmethod
    def group_measures(self, observed: np.ndarray, predicted: np.ndarray, tolerance: float) -> dict[str, GroupMeasure]:
        """`tolerance` is from `gap_limit`."""

    # Showing.

    @property
    @abstractmethod
    def words(self) -> Words: ...

    def show(self, value: float) -> str:
        """As its cell could be written."""
        return f"{value:g}"

    def columns(self, values: np.ndarray) -> dict[str, Any]:
        """The values as a table for users has them."""
        return {"observed": values}

    def characteristics(self, name: str, values: np.ndarray) -> dict[str, Any]:
        """The variables that describe the values in a table of patients."""
        return {name: values}

    def group_names(self, name: str, cut: float) -> tuple[str, str]:
        """What to call the cases with the higher and the lower outcome."""
        return f"{name} is over {self.show(cut)}", f"{name} is up to {self.show(cut)}"

    def curves(self, predictions: pd.DataFrame, clusters: np.ndarray, seed: int) -> dict[str, pd.DataFrame]:
        """Tables for the figure, by the stem of the file that each is also written to."""
        return {}

    @abstractmethod
    def draw(
        self,
        figure: "Figure",
        predictions: pd.DataFrame,
        curves: Mapping[str, pd.DataFrame],
        styles: Mapping[str, dict],
    ) -> pd.DataFrame:
        """Draw a study on an empty figure, and return the data shown.

        `styles` has Matplotlib's keywords for the columns of `predictions` to draw, and for a `reference` line.
        """


def even_cut(values: np.ndarray) -> float:
    """The value that splits the cases most evenly into those above it and the rest."""
    cuts, counts = np.unique(values, return_counts=True)
    return float(cuts[np.abs(np.cumsum(counts) - len(values) / 2)[:-1].argmin()] if len(cuts) > 1 else cuts[0])
