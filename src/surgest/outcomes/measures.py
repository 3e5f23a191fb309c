"""How good out-of-fold predictions are, with intervals that resample surgeons."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logit

from surgest.core.bootstrap import weighted_mean, with_intervals
from surgest.core.ranks import auc, spearman
from surgest.outcomes.recalibration import fit_line
from surgest.outcomes.settings import Outcome

# A binary outcome is predicted to be yes from this probability on.
THRESHOLD = 0.5


def ranking_of(outcome: Outcome) -> Callable[[np.ndarray, np.ndarray], float]:
    return auc if outcome.binary else spearman


def clusters_of(predictions: pd.DataFrame) -> np.ndarray:
    return pd.factorize(predictions["cluster"], sort=True)[0]


def with_study_intervals(
    figures: Callable[[np.ndarray], dict[str, float]], predictions: pd.DataFrame, outcome: Outcome, seed: int
) -> dict[str, Any]:
    """A binary outcome's figures hang on the surgeons who have the rarer value, however many the others are."""
    deciding = predictions.groupby("value")["cluster"].nunique().min() if outcome.binary else None
    return with_intervals(figures, clusters_of(predictions), seed, deciding)


def measure(predictions: pd.DataFrame, column: str, outcome: Outcome, seed: int) -> dict[str, Any]:
    """Of the pooled predictions. The majority is one value in each fold, so it neither ranks nor has a slope."""
    values, predicted = predictions["value"].to_numpy(), predictions[column].to_numpy()
    scores = logit(predicted.clip(1e-6, 1 - 1e-6)) if outcome.binary else (predicted - values.mean()) / values.std()
    targets = values if outcome.binary else (values - values.mean()) / values.std()

    def figures(rows: np.ndarray) -> dict[str, float]:
        errors = predicted[rows] - values[rows]
        found = {"mae": np.abs(errors).mean()}
        if outcome.binary:
            found = {"accuracy": np.mean((predicted[rows] >= THRESHOLD) == values[rows]), "brier": np.mean(errors**2)}
        if column == "majority":
            return found
        return {
            outcome.measure: ranking_of(outcome)(values[rows], predicted[rows]),
            **found,
            "calibration_slope": fit_line(scores[rows], targets[rows], outcome.binary)[1],
            "mean_error": errors.mean(),
        }

    return with_study_intervals(figures, predictions, outcome, seed)


def gain(predictions: pd.DataFrame, column: str, baseline: str, outcome: Outcome, seed: int) -> dict[str, Any]:
    """The paired difference in AUC, or in Spearman's correlation. A baseline below chance counts as chance."""
    values, own, other = (predictions[name].to_numpy() for name in ("value", column, baseline))
    ranking = ranking_of(outcome)

    def difference(rows: np.ndarray) -> dict[str, float]:
        to_beat = np.fmax(ranking(values[rows], other[rows]), outcome.chance)
        return {outcome.measure: ranking(values[rows], own[rows]) - to_beat}

    return with_study_intervals(difference, predictions, outcome, seed)


def within_folds(predictions: pd.DataFrame, outcome: Outcome) -> float:
    """The mean over folds, by their size. It compares only cases that one model predicted."""
    return weighted_mean(
        (ranking_of(outcome)(fold["value"].to_numpy(), fold["prediction"].to_numpy()), len(fold))
        for _, fold in predictions.groupby("fold")
    )


def accuracy_over_folds(predictions: pd.DataFrame) -> dict[str, Any]:
    """The paper's figure: the mean of the folds' accuracies, with Student's interval over the folds."""
    right = (predictions["prediction"] >= THRESHOLD) == predictions["value"]
    accuracies = right.groupby(predictions["fold"]).mean()
    mean, margin = accuracies.mean(), stats.t.ppf(0.975, len(accuracies) - 1) * accuracies.sem()
    return {"accuracy": mean, "interval": {"accuracy": {"low": mean - margin, "high": mean + margin}}}
