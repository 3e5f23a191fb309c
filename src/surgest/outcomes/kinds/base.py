"""What a kind of outcome must say. Every kind is held to the checks in tests/test_outcome_kinds.py.

A kind imports scikit-learn, PyTorch and fairlearn inside the methods that need them, since predicting does not.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from surgest.cohort.columns import CellFormat
from surgest.core.bootstrap import mean_of_defined
from surgest.outcomes.settings import Outcome

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Words(NamedTuple):
    """How the pages speak of an outcome."""

    # By the outcome's `better`, what goes before "is better".
    better: Mapping[str, str]
    # Of the observed values that have a name.
    levels: Mapping[float, str]
    # The cases with the higher and the lower outcome, as formats of `name` and `cut`.
    groups: tuple[str, str]
    # What a prediction and the mean outcome are called, and the format of both.
    prediction: str
    mean: str
    amount: str
    # The format of a prediction that stands without a heading.
    estimate: str
    # For the model card: the model's output, and the cohort's outcomes as a format of `mean` and `total`.
    output: str
    cohort: str
    figure: str
    figure_caption: str = ""
    association_note: str = ""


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
    """Arrays are (cases,). `values` are observed, and `targets` are the values as the learners are given them.

    A learner gives `scores`, which `inverse_link` turns into what is `predicted`. A table of `predictions` is a
    study's out-of-fold predictions, with `value`, `prediction`, `cluster` and `fold` among its columns.
    """

    outcome: Outcome

    cells: ClassVar[CellFormat]
    words: ClassVar[Words]
    # The headline measure, which `ranking` computes, and its value for a model that knows nothing.
    measure: ClassVar[str]
    chance: ClassVar[float]
    # The columns of the study's table of measures.
    shown_measures: ClassVar[tuple[str, ...]]
    # Those of `group_measures` that the fairness gate limits.
    gated_measures: ClassVar[tuple[str, ...]]
    lightgbm_objective: ClassVar[str]
    # The name of a loss in `torch.nn`.
    torch_loss: ClassVar[str]
    # Set where a prediction is the probability of yes, so that a threshold for each group can mitigate unfairness.
    decision_threshold: ClassVar[float | None] = None
    # Set where the kind itself, and not the cohort, says which values count as higher: those above this.
    fixed_cut: ClassVar[float | None] = None

    # Learning.

    @abstractmethod
    def target_scale(self, values: np.ndarray) -> tuple[float, float]:
        """The centre and the spread that turn values into targets."""

    @abstractmethod
    def null_score(self, targets: np.ndarray) -> float:
        """The score of a model that has learned nothing."""

    def initial_score(self, targets: np.ndarray) -> float:
        """Where a network's output starts."""
        return self.null_score(targets)

    @abstractmethod
    def inverse_link(self, scores: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def linear_model(self, penalty: float) -> Any:
        """An unfitted estimator with scikit-learn's `fit`, `coef_` and `intercept_`."""

    @abstractmethod
    def loss(self, targets: np.ndarray, scores: np.ndarray) -> float:
        """What the inner folds choose a model by."""

    @abstractmethod
    def calibration_slope(self, targets: np.ndarray, scores: np.ndarray, prior_sd: float) -> float:
        """Under a Gaussian prior around 1. NaN where the data leave it open."""

    # Measuring.

    @abstractmethod
    def ranking(self, values: np.ndarray, predicted: np.ndarray) -> float: ...

    @abstractmethod
    def errors(self, values: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
        """The measures that a constant prediction has too."""

    @abstractmethod
    def scores_of(self, values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """The predictions on the scale of a learner's scores."""

    @abstractmethod
    def case_losses(self, values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """For the privacy audit. They have no unit, so that those of several outcomes can be averaged."""

    @abstractmethod
    def too_few_cases(self, values: np.ndarray) -> str | None:
        """Why these cases cannot validate a model, if so."""

    def deciding_clusters(self, predictions: pd.DataFrame) -> int | None:
        """How many surgeons an interval rests on, where that may be fewer than all."""
        return None

    def paper_metrics(self, predictions: pd.DataFrame) -> dict[str, Any]:
        """What the paper's protocol adds to a study's metrics."""
        return {}

    # Associations and fairness.

    @abstractmethod
    def exposure(self, values: np.ndarray) -> np.ndarray:
        """What each feature is regressed on. It rises with the values, on a scale that makes the slope Cohen's d."""

    @abstractmethod
    def gap_limit(self, rate: float, error: float, spread: float) -> float:
        """How far groups may differ, given the limits on a rate and on an error in units of the outcome's `spread`."""

    @abstractmethod
    def group_measures(self, values: np.ndarray, predicted: np.ndarray, tolerance: float) -> dict[str, GroupMeasure]:
        """`tolerance` is from `gap_limit`."""

    # Showing.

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
