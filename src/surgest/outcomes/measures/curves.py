"""The curves of a table of `predictions`, which is indexed by case and has the columns `value` and `prediction`.

The table of a cross-validation also has `repeat` and `fold`, and a row for each case in each partition. Its curves rank
a case only among its own fold's, and are averaged over the folds of all partitions.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
import pandas as pd

from surgest.stats.bootstrap import bounds
from surgest.stats.survival import LifeTable

# What the figure of a study can show.
Panel = Literal["roc", "calibration", "decision_curve", "kaplan_meier", "levels", "scatter"]

CASES_PER_POINT, MAX_POINTS = 20, 10
RISK_THRESHOLDS = np.arange(2, 92, 2) / 100
# The columns of predictions that get a curve, where a study has them.
COMPARED = ("prediction", "length_alone", "covariates_alone")
# The groups of a Kaplan-Meier curve, from the lowest predicted chance of no event.
EVERYONE, THIRDS = "All cases", ("Soonest third", "Middle third", "Latest third")
SHARE_OF = "share of "


def roc_curve(predictions: pd.DataFrame, column: str, rates: np.ndarray) -> np.ndarray:
    """Return the true-positive rate at each false-positive rate. A fold counts by its pairs of a yes and a no."""
    from sklearn import metrics

    total, pairs = np.zeros(len(rates)), 0.0
    for _, fold in predictions.groupby(_folds(predictions)):
        if weight := fold["value"].sum() * (1 - fold["value"]).sum():
            false, true, _ = metrics.roc_curve(fold["value"], fold[column])
            total, pairs = total + weight * np.interp(rates, false, true), pairs + weight
    return total / (pairs or np.nan)


def roc_curves(predictions: pd.DataFrame, points: int) -> pd.DataFrame:
    """Return the true-positive rates of the model and its baselines at so many false-positive rates."""
    rates = np.linspace(0, 1, points)
    curves = {column: roc_curve(predictions, column, rates) for column in COMPARED if column in predictions}
    return pd.DataFrame({"false_positive_rate": rates, **curves})


def calibration_curve(
    predictions: pd.DataFrame,
    clusters: np.ndarray,
    seed: int,
    observed_of: Callable[[np.ndarray], np.ndarray] = np.asarray,
    cases_per_point: int = CASES_PER_POINT,
) -> pd.DataFrame:
    """Return the mean of what was observed in each group of predictions. `observed_of` is given one group's values."""
    points = _prediction_groups(predictions, _point_count(predictions, cases_per_point))
    values = predictions["value"].groupby(points).transform(lambda group: observed_of(group.to_numpy())).to_numpy()
    count = points.max() + 1

    def observed(rows: np.ndarray) -> np.ndarray:
        sizes = np.bincount(points[rows], minlength=count)
        return np.bincount(points[rows], values[rows], count) / np.where(sizes > 0, sizes, np.nan)

    low, high = bounds(observed, clusters, seed)
    curve = predictions["prediction"].groupby(points).agg(cases="size", predicted="mean")
    curve["cases"] = curve["cases"] * predictions.index.nunique() // len(predictions)
    return curve.assign(observed=observed(np.arange(len(values))), low=low, high=high)


def decision_curve(predictions: pd.DataFrame, better: str | None, clusters: np.ndarray, seed: int) -> pd.DataFrame:
    """Return the net benefit of acting on the cases whose risk of the poor outcome reaches each threshold.

    Where neither outcome is `better`, the risk is that of the higher one.
    """

    def poor(column: str) -> np.ndarray:
        return (1 - predictions[column] if better == "higher" else predictions[column]).to_numpy()[:, None]

    if_acted_on = poor("value") - (1 - poor("value")) * RISK_THRESHOLDS / (1 - RISK_THRESHOLDS)
    gains = {column: if_acted_on * (poor(column) >= RISK_THRESHOLDS) for column in COMPARED if column in predictions}
    low, high = bounds(lambda rows: gains["prediction"][rows].mean(axis=0), clusters, seed)
    means = {column: gain.mean(axis=0) for column, gain in {**gains, "everyone": if_acted_on}.items()}
    return pd.DataFrame({"threshold": RISK_THRESHOLDS, **means, "low": low, "high": high})


def kaplan_meier_curves(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each group and time. The interval is Greenwood's on the log-log scale, of independent cases."""
    # A case is at risk once, so it takes its mean place over the partitions.
    cases = predictions.assign(prediction=_places_in_folds(predictions).to_numpy())[["value", "prediction"]]
    cases = cases.groupby(level=0, sort=False).agg({"value": "first", "prediction": "mean"})
    values, thirds = cases["value"].to_numpy(), _prediction_groups(cases, len(THIRDS))
    groups = {EVERYONE: values} | {name: values[thirds == place] for place, name in enumerate(THIRDS)}
    curves = {name: _survival_curve(LifeTable.of(times)) for name, times in groups.items()}
    return pd.concat(curves, names=["group", None]).reset_index("group").reset_index(drop=True)


def value_shares(predictions: pd.DataFrame, show: Callable[[float], str]) -> pd.DataFrame:
    """Return each group of the calibration curve with its mean prediction, and then the share of each value in it."""
    groups = _prediction_groups(predictions, _point_count(predictions, CASES_PER_POINT))
    shares = pd.crosstab(groups, predictions["value"].to_numpy(), normalize="index")
    means = predictions["prediction"].groupby(groups).mean().to_frame("predicted")
    return means.join(shares.rename(columns=lambda value: f"{SHARE_OF}{show(value)}"))


def case_means(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return each case's value and mean prediction, with the differences in level between the folds taken out."""
    predicted = predictions["prediction"]
    fold_means = predicted.groupby(_folds(predictions)).transform("mean").to_numpy()
    levelled = predictions.assign(prediction=predicted.to_numpy() - fold_means + predicted.mean())
    means = levelled[["prediction", "value"]].groupby(level=0, sort=False).mean()
    return means.rename(columns={"value": "observed"}).rename_axis("case_id").reset_index()


def _folds(predictions: pd.DataFrame) -> np.ndarray:
    """Return each row's fold, counted over all partitions. The predictions of one model are one fold."""
    if "repeat" not in predictions:
        return np.zeros(len(predictions))
    return predictions.groupby(["repeat", "fold"]).ngroup().to_numpy()


def _places_in_folds(predictions: pd.DataFrame) -> pd.Series:
    """Return each prediction's quantile among those of its fold."""
    by_fold = predictions["prediction"].groupby(_folds(predictions))
    return (by_fold.rank() - 0.5) / by_fold.transform("size").to_numpy()


def _prediction_groups(predictions: pd.DataFrame, count: int) -> np.ndarray:
    """Return each row's group, among equal ones that go from the lowest predictions of each fold to its highest."""
    return pd.qcut(_places_in_folds(predictions).rank(method="first"), count, labels=False).to_numpy()


def _point_count(predictions: pd.DataFrame, cases_per_point: int) -> int:
    return int(np.clip(predictions.index.nunique() // cases_per_point, 2, MAX_POINTS))


def _survival_curve(table: LifeTable) -> pd.DataFrame:
    survival = table.survival(table.times)
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = np.cumsum(table.events / (table.at_risk * (table.at_risk - table.events)))
        power = np.exp(1.96 * np.sqrt(variance) / -np.log(survival))
    counts = {"at_risk": table.at_risk, "events": table.events.astype(int), "censored": table.censored.astype(int)}
    interval = {"low": survival**power, "high": survival ** (1 / power)}
    return pd.DataFrame({"time": table.times, **counts, "survival": survival, **interval})
