"""The ROC, calibration and decision curves of a table of predictions.

Those of a cross-validation rank a case only among its own fold's, and are averaged over the folds of all partitions.
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from surgest.outcomes.settings import Outcome
from surgest.stats.bootstrap import bounds

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CASES_PER_POINT, MAX_POINTS = 20, 10
RISK_THRESHOLDS = np.arange(2, 92, 2) / 100


def prediction_groups(predictions: pd.DataFrame, count: int | None = None) -> np.ndarray:
    """Groups of equal size, numbered from the lowest predictions of each fold to its highest."""
    count = count or _point_count(predictions, CASES_PER_POINT)
    return pd.qcut(places_in_folds(predictions).rank(method="first"), count, labels=False).to_numpy()


def places_in_folds(predictions: pd.DataFrame) -> pd.Series:
    """Each prediction's quantile among those of its fold."""
    by_fold = predictions["prediction"].groupby(_folds(predictions))
    return (by_fold.rank() - 0.5) / by_fold.transform("size").to_numpy()


def case_means(predictions: pd.DataFrame) -> pd.DataFrame:
    """Each case's value and mean prediction, with the differences in level between the folds' models taken out."""
    own = predictions["prediction"]
    levelled = own.to_numpy() - own.groupby(_folds(predictions)).transform("mean").to_numpy() + own.mean()
    return predictions.assign(prediction=levelled)[["prediction", "value"]].groupby(level=0, sort=False).mean()


def roc_curve(predictions: pd.DataFrame, column: str, rates: np.ndarray) -> np.ndarray:
    """The true-positive rate at each false-positive rate. A fold counts by its pairs of a yes and a no."""
    from sklearn import metrics

    total, pairs = np.zeros(len(rates)), 0.0
    for _, fold in predictions.groupby(_folds(predictions)):
        if weight := fold["value"].sum() * (1 - fold["value"]).sum():
            false, true, _ = metrics.roc_curve(fold["value"], fold[column])
            total, pairs = total + weight * np.interp(rates, false, true), pairs + weight
    return total / (pairs or np.nan)


def _folds(predictions: pd.DataFrame) -> np.ndarray:
    """The predictions of one model, as in a validation, are one fold."""
    if "repeat" not in predictions:
        return np.zeros(len(predictions))
    return predictions.groupby(["repeat", "fold"]).ngroup().to_numpy()


def _point_count(predictions: pd.DataFrame, cases_per_point: int) -> int:
    return int(np.clip(predictions.index.nunique() // cases_per_point, 2, MAX_POINTS))


def calibration_curve(
    predictions: pd.DataFrame,
    clusters: np.ndarray,
    seed: int,
    observed_of: Callable[[np.ndarray], np.ndarray] = np.asarray,
    cases_per_point: int = CASES_PER_POINT,
) -> pd.DataFrame:
    """The mean of what was observed in each group of predictions. `observed_of` is given one group's values."""
    points = prediction_groups(predictions, _point_count(predictions, cases_per_point))
    values = predictions["value"].groupby(points).transform(lambda own: observed_of(own.to_numpy())).to_numpy()
    count = points.max() + 1

    def observed(rows: np.ndarray) -> np.ndarray:
        sizes = np.bincount(points[rows], minlength=count)
        return np.bincount(points[rows], values[rows], count) / np.where(sizes > 0, sizes, np.nan)

    low, high = bounds(observed, clusters, seed)
    curve = predictions["prediction"].groupby(points).agg(cases="size", predicted="mean")
    curve["cases"] = curve["cases"] * predictions.index.nunique() // len(predictions)
    return curve.assign(observed=observed(np.arange(len(values))), low=low, high=high)


def draw_calibration(axes: "Axes", curve: pd.DataFrame, styles: Mapping[str, dict], quantity: str) -> None:
    ink, shown = styles["prediction"]["color"], curve[["predicted", "observed"]]
    limits = shown.min(axis=None), shown.max(axis=None)
    axes.plot(limits, limits, ":", **styles["reference"])
    axes.vlines(curve["predicted"], curve["low"], curve["high"], ink, alpha=0.4)
    axes.plot(curve["predicted"], curve["observed"], "o-", color=ink)
    axes.set(title="Calibration", xlabel=f"Predicted {quantity}", ylabel=f"Observed {quantity}")


def decision_curve(predictions: pd.DataFrame, outcome: Outcome, clusters: np.ndarray, seed: int) -> pd.DataFrame:
    """The net benefit of acting on the cases whose risk of the poor outcome reaches each threshold.

    Where no `better` is stated, the risk is that of the higher outcome.
    """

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


def draw_decisions(axes: "Axes", curve: pd.DataFrame, styles: Mapping[str, dict]) -> None:
    thresholds, ink = curve["threshold"], styles["prediction"]["color"]
    for column in (name for name in styles if name in curve):
        axes.plot(thresholds, curve[column], **{key: each for key, each in styles[column].items() if key != "label"})
    axes.fill_between(thresholds, curve["low"], curve["high"], color=ink, alpha=0.12, linewidth=0)
    axes.plot(thresholds, curve["everyone"], "--", **styles["reference"], label="Everyone")
    axes.axhline(0, color="black", linewidth=0.8, label="No one")
    most = curve["everyone"].max() * 1.4 + 0.03
    axes.set(title="Decision curve", xlabel="Predicted risk from which one acts", ylabel="Net benefit")
    axes.set_ylim(-most / 4, most)
    axes.legend(loc="upper right", framealpha=0.7, edgecolor="none")
