"""A study's curves in a form that holds no single case, for the manuscript's figures."""

import pandas as pd

from surgest.analyses.outcomes.figures import at_risk, round_times
from surgest.analyses.study_facts import Curve
from surgest.outcomes.dataset.study_data import Units
from surgest.outcomes.kinds.registry import Outcome, kind_of
from surgest.outcomes.measures.curves import (
    THIRDS,
    Panel,
    calibration_curve,
    decision_curve,
    kaplan_meier_curves,
    roc_curves,
)
from surgest.validation.figures import MIN_CELL

ROC_POINTS = 51


def study_curves(predictions: pd.DataFrame, outcome: Outcome, seed: int) -> dict[Panel, Curve]:
    """Return each curve of every partition's predictions as a table, with a list for each column."""
    kind, curves = kind_of(outcome), dict[Panel, pd.DataFrame]()
    clusters = Units.of(predictions, kind).codes
    if "roc" in kind.panels:
        curves["roc"] = roc_curves(predictions, ROC_POINTS)
    if "kaplan_meier" in kind.panels:
        curves["kaplan_meier"] = _at_round_times(kaplan_meier_curves(predictions))
    curves["calibration"] = calibration_curve(predictions, clusters, seed, kind.observed, 2 * MIN_CELL)
    if "decision_curve" in kind.panels:
        curves["decision_curve"] = decision_curve(predictions, outcome.better, clusters, seed)
    return {name: table.to_dict("list") for name, table in curves.items() if len(table)}


def _at_round_times(curves: pd.DataFrame) -> pd.DataFrame:
    """Return the curves at round times, which are no patient's own, for as long as MIN_CELL cases are at risk."""
    rows = []
    for group in THIRDS:
        curve = curves[curves["group"] == group]
        for time in round_times(curves["time"].max()):
            so_far, count = curve.loc[curve["time"] <= time, ["survival", "low", "high"]], at_risk(curve, time)
            shares = so_far.iloc[-1].to_dict() if len(so_far) else dict.fromkeys(so_far, 1.0)
            rows += [{"group": group, "time": float(time), "at_risk": count, **shares}] * (count >= MIN_CELL)
    return pd.DataFrame(rows)
