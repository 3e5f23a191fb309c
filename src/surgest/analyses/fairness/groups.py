"""Whether a model serves each group alike. Estimates are fairlearn's; intervals resample surgeons."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from fairlearn import metrics
from scipy.stats import false_discovery_control

from surgest.audits.settings import FairnessAuditSettings
from surgest.outcomes.cross_validation.within_folds import ranking_of_resamples
from surgest.outcomes.effects.associations import MAX_Q, effects
from surgest.outcomes.kinds.registry import kind_of
from surgest.outcomes.measures.scoring import GroupMeasure
from surgest.outcomes.settings import Outcome
from surgest.promotion.differences import gap_bounds
from surgest.stats.bootstrap import MIN_GROUPS, bounds

MIN_CASES = 10
RECOGNITION_MEASURES = ("accuracy", "edit", "f1_50")


def recognition_measures(scores: pd.DataFrame, settings: FairnessAuditSettings) -> dict[str, GroupMeasure]:
    return {
        name: GroupMeasure(metrics.mean_prediction, values, values, values, settings.recognition_tolerance)
        for name in RECOGNITION_MEASURES
        for values in [scores[name].to_numpy(float)]
    }


def outcome_measures(
    predictions: pd.DataFrame,
    repeated: pd.DataFrame,
    outcome: Outcome,
    settings: FairnessAuditSettings,
    groups: pd.Series,
) -> dict[str, GroupMeasure]:
    """What was observed is estimated within each group, since groups may have been followed for different times."""
    kind, values = kind_of(outcome), predictions["value"]
    observed = values.groupby(groups, dropna=False).transform(lambda own: kind.observed(own.to_numpy()))
    spread = kind.observed(values.to_numpy()).std()
    tolerance = kind.scoring.gap_limit(settings.rate_tolerance, settings.error_tolerance, spread)
    measures = kind.scoring.group_measures(observed.to_numpy(), predictions["prediction"].to_numpy(), tolerance)
    if kind.scoring.decision_threshold is not None:
        ranking = ranking_of_resamples(values.index, repeated, kind.scoring.headline_pairs(values.to_numpy()))

        # A case has a prediction in each partition, so its row number stands for them.
        def within_folds(_: Any, rows: Any) -> float:
            return ranking(np.bincount(rows, minlength=len(values)))

        measures[kind.headline.name] = GroupMeasure(within_folds, values.to_numpy(), np.arange(len(values)), None, None)
    return measures


def by_group(measures: Mapping[str, GroupMeasure], groups: np.ndarray, clusters: np.ndarray, seed: int) -> pd.DataFrame:
    """One row for each measure and group, with its difference from all the other groups together.

    `groups` is NaN for a case in none. `q` allows for all the comparisons in the table.
    """
    table = pd.DataFrame(
        {"measure": name, **row} for name, measure in measures.items() for row in _rows(measure, groups, clusters, seed)
    )
    tested = table["p"].dropna()
    table["q"] = pd.Series(false_discovery_control(tested), tested.index, dtype=float)
    return table.assign(flagged=table.pop("beyond_tolerance") & (table["q"] < MAX_Q))


def summary(table: pd.DataFrame) -> dict[str, Any]:
    """Small groups are left out: their figures are chance, and can be one patient's or one surgeon's own."""
    measures = {}
    for name, rows in table[~table["small"]].groupby("measure", sort=False):
        estimates = rows["estimate"].dropna()
        measures[name] = {
            "gap": float(np.ptp(estimates)) if len(estimates) > 1 else np.nan,
            "interval": {"gap": {side: float(rows[f"gap_{side}"].iloc[0]) for side in ("low", "high")}},
            "flagged": bool(rows["flagged"].any()),
            "groups": rows.set_index("group")[["cases", "estimate", "low", "high"]].to_dict("index"),
        }
    return {
        "flagged": bool(table["flagged"].any()),
        "cases": int(table.groupby("measure")["cases"].sum().max()),
        "comparisons": int(table["q"].count()),
        "small_groups": table["group"][table["small"]].nunique(),
        "unjudged": list(table["measure"][table["unjudged"]].unique()),
        "measures": measures,
    }


def is_small(chosen: np.ndarray, clusters: np.ndarray) -> bool:
    return bool(chosen.sum() < MIN_CASES or len(np.unique(clusters[chosen])) < MIN_GROUPS)


def _rows(measure: GroupMeasure, groups: np.ndarray, clusters: np.ndarray, seed: int) -> list[dict[str, Any]]:
    counted = np.flatnonzero(pd.notna(groups) & (True if measure.parts is None else ~np.isnan(measure.parts)))
    if not len(counted):
        return []
    groups, clusters = groups[counted], clusters[counted]
    frame = metrics.MetricFrame(
        metrics=measure.metric,
        y_true=measure.truth[counted],
        y_pred=measure.predicted[counted],
        sensitive_features=groups,
    )
    large = [groups == group for group in frame.by_group.index if not is_small(groups == group, clusters)]
    gap = (np.nan, np.nan) if measure.parts is None else gap_bounds(measure.parts[counted], large, clusters)
    return [
        {
            "group": group,
            "estimate": float(estimate),
            **_against_the_rest(measure, counted, groups == group, clusters, seed),
            **dict(zip(("gap_low", "gap_high"), gap, strict=True)),
        }
        for group, estimate in frame.by_group.items()
    ]


def _against_the_rest(
    measure: GroupMeasure, counted: np.ndarray, own: np.ndarray, clusters: np.ndarray, seed: int
) -> dict[str, Any]:
    def difference(rows: np.ndarray) -> float:
        return measure.of(counted[rows[own[rows]]]) - measure.of(counted[rows[~own[rows]]])

    row: dict[str, Any] = {"cases": int(own.sum()), "small": is_small(own, clusters)}
    row["low"], row["high"] = bounds(lambda rows: measure.of(counted[own][rows]), clusters[own], seed)
    row |= dict.fromkeys(("difference", "difference_low", "difference_high", "p"), np.nan) | {"beyond_tolerance": False}
    too_few = row["small"] or is_small(~own, clusters)
    row["unjudged"] = too_few and measure.tolerance is not None
    if too_few:
        return row
    deciding = min(len(np.unique(clusters[side])) for side in (own, ~own))
    row["difference"] = difference(np.arange(len(own)))
    row["difference_low"], row["difference_high"] = bounds(difference, clusters, seed, deciding_groups=deciding)
    if measure.parts is not None and measure.tolerance is not None:
        row["p"] = effects(pd.DataFrame({"part": measure.parts[counted]}), own.astype(float), clusters)["p"].item()
        row["beyond_tolerance"] = abs(row["difference"]) >= measure.tolerance
    return row
