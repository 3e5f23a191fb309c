"""The panels of an outcome model's figure. Each is drawn by one function, for a page and for the manuscript alike."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.measures.curves import COMPARED, SHARE_OF, THIRDS, Panel
from surgest.rendering.canvas import GREY, INK, PALETTE, Drawn, as_image

# Matplotlib's keywords for each column of predictions. The lines differ in grey too.
STYLES: dict[str, dict[str, Any]] = {
    "prediction": {"color": INK, "linewidth": 1.6, "zorder": 3},
    "length_alone": {"color": PALETTE[4], "linewidth": 1, "linestyle": "-."},
    "covariates_alone": {"color": PALETTE[2], "linewidth": 1, "linestyle": (0, (1, 1))},
}
BASELINES = {"length_alone": "Length alone", "covariates_alone": "Covariates alone"}
# The colour, the line and the marker of each third of a Kaplan-Meier figure.
THIRD_STYLES = (("#d55e00", "-", "o"), ("#8c8c8c", "--", "s"), ("#0072b2", "-.", "^"))
# The numbers at risk are given at about so many times.
TIMES = 8
# A panel's width on a page, in inches, unless it is one of the wide ones.
WIDTH, WIDTHS = 3.5, {"kaplan_meier": 6, "levels": 5.5, "scatter": 4.4}


def draw_panel(axes: Axes, panel: Panel, table: pd.DataFrame, kind: OutcomeKind, label: str = "The model") -> None:
    """Draw one panel from its table. `label` names the model, where baselines are drawn beside it."""
    unit = f", {kind.unit}" * bool(kind.unit)
    drawers: dict[Panel, Callable[[], None]] = {
        "roc": lambda: _roc(axes, table, label),
        "calibration": lambda: _calibration(axes, table, kind.words.mean + unit * (not kind.horizon)),
        "decision_curve": lambda: _decisions(axes, table),
        "kaplan_meier": lambda: _kaplan_meier(axes, table, kind.horizon, kind.unit),
        "levels": lambda: _levels(axes, table),
        "scatter": lambda: _scatter(axes, table, unit),
    }
    drawers[panel]()


@as_image
def panels_figure(tables: Mapping[Panel, pd.DataFrame], kind: OutcomeKind, label: str = "The model") -> Drawn:
    """Draw these panels side by side, for a page."""
    widths = [WIDTHS.get(panel, WIDTH) for panel in tables]
    figure = Figure(figsize=(max(sum(widths), 4.4), 4.6 if "kaplan_meier" in tables else 3.7))
    row = figure.subplots(1, len(tables), squeeze=False, width_ratios=widths)[0]
    for axes, (panel, table) in zip(row, tables.items(), strict=True):
        draw_panel(axes, panel, table, kind, label)
    return figure, pd.concat(dict(tables), names=["panel", None]).reset_index("panel")


def round_times(last: float) -> np.ndarray:
    """Return the round times, from 0 to `last`, at which the numbers at risk are given."""
    times = np.asarray(MaxNLocator(TIMES).tick_values(0, last))
    return times[(times >= 0) & (times <= last)]


def at_risk(curve: pd.DataFrame, time: float) -> int:
    """Return how many cases of one group's Kaplan-Meier curve are still at risk at a time."""
    return int(np.append(curve["at_risk"], 0)[curve["time"].searchsorted(time)])


def _roc(axes: Axes, curves: pd.DataFrame, label: str) -> None:
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    for column in curves.columns.intersection(COMPARED):
        rates = [0, *curves["false_positive_rate"]], [0, *curves[column]]
        axes.plot(*rates, **STYLES[column], label=BASELINES.get(column, label))
    axes.set(title="Discrimination", xlabel="False-positive rate", ylabel="True-positive rate")
    axes.legend(loc="lower right", frameon=False)


def _calibration(axes: Axes, curve: pd.DataFrame, quantity: str) -> None:
    shown = curve[["predicted", "observed"]]
    limits = shown.min(axis=None), shown.max(axis=None)
    axes.plot(limits, limits, ":", color=GREY)
    axes.vlines(curve["predicted"], curve["low"], curve["high"], INK, alpha=0.4)
    axes.plot(curve["predicted"], curve["observed"], "o-", color=INK)
    axes.set(title="Calibration", xlabel=f"Predicted {quantity}", ylabel=f"Observed {quantity}")


def _decisions(axes: Axes, curve: pd.DataFrame) -> None:
    thresholds = curve["threshold"]
    for column in curve.columns.intersection(COMPARED):
        axes.plot(thresholds, curve[column], **STYLES[column])
    axes.fill_between(thresholds, curve["low"], curve["high"], color=INK, alpha=0.12, linewidth=0)
    axes.plot(thresholds, curve["everyone"], "--", color=GREY, label="Everyone")
    axes.axhline(0, color="black", linewidth=0.8, label="No one")
    most = curve["everyone"].max() * 1.4 + 0.03
    axes.set(title="Decision curve", xlabel="Predicted risk from which one acts", ylabel="Net benefit")
    axes.set_ylim(-most / 4, most)
    axes.legend(loc="upper right", framealpha=0.7, edgecolor="none")


def _kaplan_meier(axes: Axes, curves: pd.DataFrame, horizon: float | None, unit: str) -> None:
    """Draw each third in steps, or as points if it was read off at round times and so has no `events`."""
    in_steps, groups = "events" in curves, [curves[curves["group"] == name] for name in THIRDS]
    for name, curve, (colour, line, marker) in zip(THIRDS, groups, THIRD_STYLES, strict=True):
        points = curve[["time", "survival", "low", "high"]].to_numpy(float)
        times, shares, lows, highs = (np.vstack([[0, 1, 1, 1], points]) if in_steps else points).T
        style: dict[str, Any] = {"drawstyle": "steps-post"} if in_steps else {"marker": marker}
        axes.plot(times, shares, color=colour, linestyle=line, label=name, **style)
        axes.fill_between(times, lows, highs, step="post" if in_steps else None, color=colour, alpha=0.12, linewidth=0)
    ticks = round_times(curves["time"].max()) if in_steps else np.unique(curves["time"])
    # A curve that was read off ends where few are at risk, so a count of none would be untrue.
    counts = ([str(at_risk(curve, time) or (0 if in_steps else "\N{EN DASH}")) for curve in groups] for time in ticks)
    axes.set_xticks(ticks, ["\n".join([f"{time:g}", "", *column]) for time, column in zip(ticks, counts, strict=True)])
    if horizon:
        axes.axvline(horizon, color="black", linestyle=":", linewidth=0.8)
    axes.set(title="By the predicted time to the event", ylabel="Share with no event", ylim=(0, 1.03))
    axes.set_xlabel(f"Time{f' in {unit}' * bool(unit)}, above the numbers at risk in the order of the key")
    axes.legend(frameon=False)


def _levels(axes: Axes, table: pd.DataFrame) -> None:
    shares = table.drop(columns="predicted")
    colours, tops = colormaps["Blues"](np.linspace(0.2, 0.95, shares.shape[1])), shares.cumsum(axis="columns")
    bars = [
        axes.bar(shares.index, shares[level], bottom=tops[level] - shares[level], color=colour)
        for level, colour in zip(shares, colours, strict=True)
    ]
    axes.set_xticks(shares.index, [f"{mean:.2f}" for mean in table["predicted"]], fontsize=8)
    axes.set(title="Discrimination", xlabel="The group's expected level", ylabel="Share of its cases")
    levels = [column.removeprefix(SHARE_OF) for column in shares]
    axes.legend(bars[::-1], levels[::-1], loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def _scatter(axes: Axes, cases: pd.DataFrame, unit: str) -> None:
    shown = cases[["prediction", "observed"]]
    # Thousands of dots would make a large file of little use.
    axes.scatter(shown["prediction"], shown["observed"], 20, INK, alpha=0.6, linewidths=0, rasterized=len(shown) > 500)
    limits = shown.min(axis=None), shown.max(axis=None)
    axes.plot(limits, limits, ":", color=GREY)
    axes.set(xlabel=f"Predicted{unit}", ylabel=f"Observed{unit}")
