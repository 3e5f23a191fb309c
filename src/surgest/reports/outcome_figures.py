"""The figures of outcome studies."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from surgest.reports.canvas import GREY, INK, PALETTE, Drawn, as_image

# A feature that only a few cases have can reach a d of dozens, and would squeeze all others into a dot.
LARGEST_D = 6
STYLES: dict[str, dict] = {
    "prediction": {"color": INK, "label": "Gestures", "zorder": 3},
    "length_alone": {"color": PALETTE[4], "label": "Length alone", "linewidth": 1},
    "covariates_alone": {"color": PALETTE[2], "label": "Covariates alone", "linewidth": 1},
}


@as_image
def binary_outcome(predictions: pd.DataFrame, calibration: pd.DataFrame, decisions: pd.DataFrame) -> Drawn:
    figure = Figure(figsize=(10, 3.5))
    roc, calibrated, benefit = figure.subplots(1, 3)
    for axes in (roc, calibrated):
        axes.plot([0, 1], [0, 1], ":", color=GREY)
    curves = []
    for column, style in STYLES.items():
        if column in predictions:
            false, true, _ = roc_curve(predictions["value"], predictions[column])
            curves.append(pd.DataFrame({"curve": column, "false_positive_rate": false, "true_positive_rate": true}))
            roc.plot(false, true, **style)
            benefit.plot(decisions["threshold"], decisions[column], **style | {"label": None})
    roc.set(title="Discrimination", xlabel="False-positive rate", ylabel="True-positive rate")
    roc.legend(loc="lower right", frameon=False)

    calibrated.vlines(calibration["predicted"], calibration["low"], calibration["high"], INK, alpha=0.4)
    calibrated.plot(calibration["predicted"], calibration["observed"], "o-", color=INK)
    calibrated.set(title="Calibration", xlabel="Predicted chance of yes", ylabel="Observed share of yes")

    benefit.fill_between(
        decisions["threshold"], decisions["low"], decisions["high"], color=INK, alpha=0.12, linewidth=0
    )
    benefit.plot(decisions["threshold"], decisions["everyone"], "--", color=GREY, label="Everyone")
    benefit.axhline(0, color="black", linewidth=0.8, label="No one")
    most = decisions["everyone"].max() * 1.4 + 0.03
    benefit.set(title="Decision curve", xlabel="Risk of the poor outcome acted on", ylabel="Net benefit")
    benefit.set_ylim(-most / 4, most)
    benefit.legend(loc="upper right", framealpha=0.7, edgecolor="none")
    panels = {"discrimination": pd.concat(curves), "calibration": calibration, "decision_curve": decisions}
    return figure, pd.concat(panels, names=["panel", None]).reset_index("panel")


@as_image
def continuous_outcome(predictions: pd.DataFrame) -> Drawn:
    figure = Figure(figsize=(4.4, 3.8))
    _against_diagonal(figure.subplots(), predictions["prediction"], predictions["value"]).set(
        xlabel="Predicted from gestures", ylabel="Observed"
    )
    return figure, predictions[["prediction", "value"]].rename(columns={"value": "observed"}).rename_axis(
        "case_id"
    ).reset_index()


@as_image
def forest(names: Sequence[str], series: Mapping[str, pd.DataFrame], axis_label: str) -> Drawn:
    """One row for each name. Each table has, in this order, an estimate and its low and high."""
    figure = Figure(figsize=(10, 1.1 + 0.34 * len(names)))
    axes = figure.subplots()
    axes.axvline(0, color=GREY, linestyle=":")
    for index, (label, table) in enumerate(series.items()):
        rows, colour = np.arange(len(names)) + 0.3 * (index - (len(series) - 1) / 2), (INK, PALETTE[4])[index]
        estimates, lows, highs = table.to_numpy(float).T
        axes.hlines(rows, lows, highs, colour)
        axes.plot(estimates, rows, "os"[index], color=colour, markersize=4, label=label)
    axes.set_yticks(range(len(names)), [textwrap.fill(name, 60, max_lines=2) for name in names])
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=axis_label, xlim=_without_extremes(axes.get_xlim()))
    _note_extremes(axes, np.concatenate([table.iloc[:, 0] for table in series.values()]))
    if len(series) > 1:
        figure.legend(loc="outside upper right", ncols=len(series), frameon=False)
    tables = {label: table.set_axis(["d", "low", "high"], axis=1).set_axis(names) for label, table in series.items()}
    return figure, pd.concat(tables, names=["series", "feature"]).reset_index()


@as_image
def effect_sizes(both: pd.DataFrame) -> Drawn:
    figure = Figure(figsize=(4.8, 4.2))
    axes = _against_diagonal(figure.subplots(), both["d_annotated"], both["d_predicted"], GREY, 6)
    shared = both[both["shared_top"]]
    axes.scatter(shared["d_annotated"], shared["d_predicted"], 16, INK, label="In both top lists")
    axes.set(xlabel="Cohen's d from annotated timelines", ylabel="Cohen's d from predicted timelines")
    axes.set(xlim=_without_extremes(axes.get_xlim()), ylim=_without_extremes(axes.get_ylim()))
    _note_extremes(axes, both[["d_annotated", "d_predicted"]].abs().max(axis=1).to_numpy())
    axes.legend(frameon=False)
    return figure, both[["d_annotated", "d_predicted", "shared_top"]].reset_index()


def _without_extremes(limits: tuple[float, float]) -> tuple[float, float]:
    return max(limits[0], -LARGEST_D), min(limits[1], LARGEST_D)


def _note_extremes(axes: Axes, effects: np.ndarray) -> None:
    if count := (np.abs(effects) > LARGEST_D).sum():
        axes.set_title(f"Off the scale: {count}, with d beyond ±{LARGEST_D}", loc="right", fontsize=9)


def _against_diagonal(axes: Axes, x: pd.Series, y: pd.Series, colour: str = INK, size: int = 20) -> Axes:
    # Thousands of dots would make a large file of little use.
    axes.scatter(x, y, size, colour, alpha=0.6, linewidths=0, rasterized=len(x) > 500)
    limits = pd.concat([x, y]).agg(["min", "max"])
    axes.plot(limits, limits, ":", color=GREY)
    return axes
