"""How good out-of-fold predictions are, with intervals that resample surgeons."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from surgest.core.bootstrap import weighted_mean, with_intervals
from surgest.outcomes.kinds.registry import kind_of
from surgest.outcomes.settings import Outcome


def clusters_of(predictions: pd.DataFrame) -> np.ndarray:
    return pd.factorize(predictions["cluster"], sort=True)[0]


def with_study_intervals(
    figures: Callable[[np.ndarray], dict[str, float]], predictions: pd.DataFrame, outcome: Outcome, seed: int
) -> dict[str, Any]:
    return with_intervals(figures, clusters_of(predictions), seed, kind_of(outcome).deciding_clusters(predictions))


def measure(predictions: pd.DataFrame, column: str, outcome: Outcome, seed: int) -> dict[str, Any]:
    """Of the pooled predictions. The majority is one value in each fold, so it neither ranks nor has a slope."""
    values, predicted = predictions["value"].to_numpy(), predictions[column].to_numpy()
    kind = kind_of(outcome)
    centre, spread = kind.target_scale(values)
    targets, scores = (values - centre) / spread, kind.scores_of(values, predicted)

    def figures(rows: np.ndarray) -> dict[str, float]:
        errors = kind.errors(values[rows], predicted[rows])
        if column == "majority":
            return errors
        return {
            kind.measure: kind.ranking(values[rows], predicted[rows]),
            **errors,
            "calibration_slope": kind.calibration_slope(targets[rows], scores[rows], prior_sd=np.inf),
            "mean_error": (predicted[rows] - values[rows]).mean(),
        }

    return with_study_intervals(figures, predictions, outcome, seed)


def gain(predictions: pd.DataFrame, column: str, baseline: str, outcome: Outcome, seed: int) -> dict[str, Any]:
    """The paired difference in the headline measure. A baseline below chance counts as chance."""
    values, own, other = (predictions[name].to_numpy() for name in ("value", column, baseline))
    kind = kind_of(outcome)

    def difference(rows: np.ndarray) -> dict[str, float]:
        to_beat = np.fmax(kind.ranking(values[rows], other[rows]), kind.chance)
        return {kind.measure: kind.ranking(values[rows], own[rows]) - to_beat}

    return with_study_intervals(difference, predictions, outcome, seed)


def within_folds(predictions: pd.DataFrame, outcome: Outcome) -> float:
    """The mean over folds, by their size. It compares only cases that one model predicted."""
    return weighted_mean(
        (kind_of(outcome).ranking(fold["value"].to_numpy(), fold["prediction"].to_numpy()), len(fold))
        for _, fold in predictions.groupby("fold")
    )
