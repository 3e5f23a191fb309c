"""The calibration curve and the decision curve of a binary outcome's predictions."""

import numpy as np
import pandas as pd

from surgest.core.bootstrap import bounds
from surgest.outcomes.settings import Outcome

CASES_PER_POINT, MAX_POINTS = 20, 10
RISK_THRESHOLDS = np.arange(2, 92, 2) / 100


def calibration_curve(predictions: pd.DataFrame, clusters: np.ndarray, seed: int) -> pd.DataFrame:
    """The observed share of yes in groups of equal size, from the lowest predictions to the highest."""
    values, count = predictions["value"].to_numpy(), int(np.clip(len(predictions) // CASES_PER_POINT, 2, MAX_POINTS))
    points = pd.qcut(predictions["prediction"].rank(method="first"), count, labels=False).to_numpy()

    def observed(rows: np.ndarray) -> np.ndarray:
        sizes = np.bincount(points[rows], minlength=count)
        return np.bincount(points[rows], values[rows], count) / np.where(sizes > 0, sizes, np.nan)

    low, high = bounds(observed, clusters, seed)
    curve = predictions.groupby(points).agg(
        cases=("value", "size"), predicted=("prediction", "mean"), observed=("value", "mean")
    )
    return curve.assign(low=low, high=high)


def decision_curve(predictions: pd.DataFrame, outcome: Outcome, clusters: np.ndarray, seed: int) -> pd.DataFrame:
    """The net benefit of acting on the cases whose risk of the poor outcome reaches each threshold."""

    def poor(column: str) -> np.ndarray:
        return (1 - predictions[column] if outcome.better == "higher" else predictions[column]).to_numpy()[:, None]

    if_acted_on = poor("value") - (1 - poor("value")) * RISK_THRESHOLDS / (1 - RISK_THRESHOLDS)
    gains = {
        column: if_acted_on * (poor(column) >= RISK_THRESHOLDS)
        for column in ("prediction", "length_alone", "covariates_alone")
        if column in predictions
    }
    low, high = bounds(lambda rows: gains["prediction"][rows].mean(axis=0), clusters, seed)
    means = {column: each.mean(axis=0) for column, each in {**gains, "everyone": if_acted_on}.items()}
    return pd.DataFrame({"threshold": RISK_THRESHOLDS, **means, "low": low, "high": high})
