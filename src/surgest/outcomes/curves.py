"""The calibration curve of a study's predictions, and the decision curve of a binary outcome's."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from surgest.core.bootstrap import bounds
from surgest.outcomes.settings import Outcome

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CASES_PER_POINT, MAX_POINTS = 20, 10
RISK_THRESHOLDS = np.arange(2, 92, 2) / 100


def prediction_groups(predictions: pd.DataFrame, count: int | None = None) -> np.ndarray:
    """Groups of equal size, numbered from the lowest predictions to the highest."""
    count = count or _point_count(predictions, CASES_PER_POINT)
    return pd.qcut(predictions["prediction"].rank(method="first"), count, labels=False).to_numpy()


def _point_count(predictions: pd.DataFrame, cases_per_point: int) -> int:
    return int(np.clip(len(predictions) // cases_per_point, 2, MAX_POINTS))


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
    return curve.assign(observed=observed(np.arange(len(values))), low=low, high=high)


def draw_calibration(axes: "Axes", curve: pd.DataFrame, styles: Mapping[str, dict], quantity: str) -> None:
    ink, shown = styles["prediction"]["color"], curve[["predicted", "observed"]]
    limits = shown.min(axis=None), shown.max(axis=None)
    axes.plot(limits, limits, ":", **styles["reference"])
    axes.vlines(curve["predicted"], curve["low"], curve["high"], ink, alpha=0.4)
    axes.plot(curve["predicted"], curve["observed"], "o-", color=ink)
    axes.set(title="Calibration", xlabel=f"Predicted {quantity}", ylabel=f"Observed {quantity}")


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


def draw_decisions(axes: "Axes", curve: pd.DataFrame, styles: Mapping[str, dict]) -> None:
    thresholds, ink = curve["threshold"], styles["prediction"]["color"]
    for column in (name for name in styles if name in curve):
        axes.plot(thresholds, curve[column], **{key: each for key, each in styles[column].items() if key != "label"})
    axes.fill_between(thresholds, curve["low"], curve["high"], color=ink, alpha=0.12, linewidth=0)
    axes.plot(thresholds, curve["everyone"], "--", **styles["reference"], label="Everyone")
    axes.axhline(0, color="black", linewidth=0.8, label="No one")
    most = curve["everyone"].max() * 1.4 + 0.03
    axes.set(title="Decision curve", xlabel="Risk of the poor outcome acted on", ylabel="Net benefit")
    axes.set_ylim(-most / 4, most)
    axes.legend(loc="upper right", framealpha=0.7, edgecolor="none")
