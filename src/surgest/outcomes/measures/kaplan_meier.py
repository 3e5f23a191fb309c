"""Kaplan-Meier curves of a study's cases by their predicted risk, with the numbers at risk."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from surgest.outcomes.measures.curves import places_in_folds, prediction_groups
from surgest.stats.survival import LifeTable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

EVERYONE = "All cases"
# From the lowest prediction, which is the chance of no event. The lines differ in grey too.
THIRDS = {"Soonest third": ("#d55e00", "-"), "Middle third": ("#8c8c8c", "--"), "Latest third": ("#0072b2", "-.")}


def kaplan_meier_curves(predictions: pd.DataFrame) -> pd.DataFrame:
    """One row for each group and time. The interval is Greenwood's on the log-log scale, of independent cases."""
    # A case is at risk once, so it takes its mean place over the partitions.
    cases = predictions.assign(prediction=places_in_folds(predictions).to_numpy())[["value", "prediction"]]
    cases = cases.groupby(level=0, sort=False).agg({"value": "first", "prediction": "mean"})
    values, thirds = cases["value"].to_numpy(), prediction_groups(cases, len(THIRDS))
    groups = {EVERYONE: values} | {name: values[thirds == place] for place, name in enumerate(THIRDS)}
    curves = {name: _curve(LifeTable.of(own)) for name, own in groups.items()}
    return pd.concat(curves, names=["group", None]).reset_index("group").reset_index(drop=True)


def draw_kaplan_meier(axes: "Axes", below: "Axes", curves: pd.DataFrame, horizon: float) -> None:
    groups = {name: curves[curves["group"] == name] for name in THIRDS}
    for name, own in groups.items():
        times, shares, lows, highs = (
            np.append(start, own[column]) for column, start in (("time", 0), ("survival", 1), ("low", 1), ("high", 1))
        )
        colour, line = THIRDS[name]
        axes.step(times, shares, where="post", color=colour, linestyle=line, label=name)
        axes.fill_between(times, lows, highs, step="post", color=colour, alpha=0.12, linewidth=0)
    axes.axvline(horizon, color="black", linestyle=":", linewidth=0.8)
    last = curves["time"].max()
    axes.set(title="By the predicted time to the event", xlabel="Time", ylabel="Share with no event")
    axes.set_xlim(-0.03 * last, 1.03 * last)
    axes.legend(frameon=False)
    for row, own in enumerate(groups.values()):
        for time in (each for each in axes.get_xticks() if 0 <= each <= last):
            at_risk = np.append(own["at_risk"], 0)[own["time"].searchsorted(time)]
            below.text(time, row, str(at_risk), ha="center", va="center", fontsize=9)
    below.set(xlim=axes.get_xlim(), ylim=(len(groups) - 0.5, -0.5), xticks=[], frame_on=False)
    below.set_yticks(range(len(groups)), list(groups), fontsize=9)
    below.tick_params(length=0, pad=10)
    below.set_title("Number at risk", loc="left", fontsize=9)


def _curve(table: LifeTable) -> pd.DataFrame:
    survival = table.survival(table.times)
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = np.cumsum(table.events / (table.at_risk * (table.at_risk - table.events)))
        power = np.exp(1.96 * np.sqrt(variance) / -np.log(survival))
    counts = {"at_risk": table.at_risk, "events": table.events.astype(int), "censored": table.censored.astype(int)}
    bounds = {"low": survival**power, "high": survival ** (1 / power)}
    return pd.DataFrame({"time": table.times, **counts, "survival": survival, **bounds})
