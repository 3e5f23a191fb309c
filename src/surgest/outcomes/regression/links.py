"""The interface by which a kind of outcome tells the learners what to fit, and what their scores mean."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from surgest.outcomes.regression.objectives import Objective

# The lowest and the highest value that an outcome can have, as the user states them.
Limits = tuple[float, float]


class PrivateRegression(ABC):
    """A regression to which every case adds terms of its own, so that its pull can be bounded.

    Each term's linear predictor is the case's score plus that term's intercept. It holds nothing that was learned from
    cases.
    """

    @property
    def even_intercepts(self) -> np.ndarray:
        """Return each term's intercept at which the outcome is as likely to be high as low."""
        return np.zeros(1)

    @abstractmethod
    def residuals(self, values: np.ndarray, linear: np.ndarray) -> np.ndarray:
        """Return expected less observed (cases, terms). A row depends on its case alone, and seldom sums to over 1."""

    @abstractmethod
    def calibration(self, intercepts: np.ndarray) -> tuple[float, float, tuple[float, ...]]:
        """Return the `intercept`, `slope` and `baseline` of a `PredictorConfig`."""

    def cut(self, mean: float) -> float:
        """Return the outcome above which a case counts as higher."""
        return mean


@dataclass(frozen=True)
class Link(ABC):
    """The way from an outcome's values to the learners' `targets`, and from their `scores` back to predictions."""

    # The kind's own settings.
    options: Any

    objective: ClassVar[type[Objective]]
    # LightGBM's name for the objective, where it has one.
    lightgbm_objective: ClassVar[str | None] = None
    # The ridge penalty is multiplied by this, so that it shrinks every kind alike.
    penalty_scale: ClassVar[float] = 1

    def transformed(self, values: np.ndarray) -> np.ndarray:
        """Return the values on the scale on which they are fitted."""
        return values

    def mean_correction(self, values: np.ndarray, scores: np.ndarray) -> float:
        """Return what these cases' scores need added, so that a prediction is a mean on the values' own scale."""
        return 0.0

    def target_scale(self, values: np.ndarray) -> tuple[float, float]:
        """Return the centre and the spread that turn `transformed` values into targets."""
        return 0.0, 1.0

    def null_score(self, targets: np.ndarray) -> float:
        """Return the score of a model that has learned nothing."""
        return 0.0

    def reference_score(self, targets: np.ndarray, scores: np.ndarray) -> float:
        """Return the score that stands for `null_score` in a model that gave its training cases these scores."""
        return self.null_score(targets)

    def baseline(self, targets: np.ndarray, scores: np.ndarray) -> tuple[float, ...]:
        """Return what `inverse` needs beside a score, fitted to calibrated scores."""
        return ()

    @abstractmethod
    def inverse(self, scores: np.ndarray, baseline: tuple[float, ...]) -> np.ndarray:
        """Return the predictions that these scores stand for."""

    def level_chances(self, scores: np.ndarray, baseline: tuple[float, ...]) -> dict[str, np.ndarray]:
        """Return the chance of each level, if a prediction sums up the chances of several."""
        return {}

    def private_regression(self, limits: Limits | None) -> PrivateRegression:
        """Return what a differentially private model fits, or raise a ValueError that says what it needs."""
        raise ValueError("an outcome of another kind, or no `epsilon`")
