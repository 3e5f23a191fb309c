"""A study's curves in a form that holds no single case, for the manuscript's figures."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from surgest.outcomes.dataset.study_data import Units
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.measures.curves import calibration_curve, roc_curve
from surgest.outcomes.measures.kaplan_meier import THIRDS
from surgest.validation.figures import MIN_CELL

COMPARED = ("prediction", "length_alone", "covariates_alone")
RATES = np.linspace(0, 1, 51)
# A Kaplan-Meier curve is read off at about so many times, so that it shows no patient's own.
TIMES = 8


def study_curves(predictions: pd.DataFrame, kind: OutcomeKind, seed: int) -> dict[str, Any]:
    """`predictions` are those of every partition. Each curve is a table, as lists by column."""
    clusters = Units.of(predictions, kind).codes
    own, curves = kind.curves(predictions, clusters, seed), {}
    if kind.decision_threshold is not None:
        curves["roc"] = _roc(predictions)
    if "kaplan_meier" in own:
        curves["kaplan_meier"] = _at_round_times(own["kaplan_meier"])
    curves["calibration"] = calibration_curve(predictions, clusters, seed, kind.observed, 2 * MIN_CELL)
    if "decision_curve" in own:
        curves["decision_curve"] = own["decision_curve"]
    return {name: table.to_dict("list") for name, table in curves.items() if len(table)}


def _roc(predictions: pd.DataFrame) -> pd.DataFrame:
    curves = {name: roc_curve(predictions, name, RATES) for name in COMPARED if name in predictions}
    return pd.DataFrame({"false_positive_rate": RATES, **curves})


def _at_round_times(curves: pd.DataFrame) -> pd.DataFrame:
    """Each group's curve ends where fewer than MIN_CELL cases are still at risk."""
    rows = []
    for group in THIRDS:
        own = curves[curves["group"] == group]
        for time in MaxNLocator(TIMES).tick_values(0, curves["time"].max()):
            at_risk = int(np.append(own["at_risk"], 0)[own["time"].searchsorted(time)])
            so_far = own.loc[own["time"] <= time, ["survival", "low", "high"]]
            shares = so_far.iloc[-1].to_dict() if len(so_far) else dict.fromkeys(so_far, 1.0)
            rows += [{"group": group, "time": float(time), "at_risk": at_risk, **shares}] * (at_risk >= MIN_CELL)
    return pd.DataFrame(rows)
