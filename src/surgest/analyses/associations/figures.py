"""The forest plot of a scan, for a page and for the manuscript alike."""

import textwrap
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from surgest.outcomes.effects.associations import MAX_Q
from surgest.rendering.canvas import GREY, INK, PALETTE, Drawn, as_image

# A feature that only a few cases have can reach a d of dozens, and would squeeze all others into a dot.
LARGEST_D = 6
# By the ending of its columns in a scan: each series' title, colour and marker.
SERIES = {
    "": ("All cases", INK, "o"),
    "_within": ("Within surgeons", PALETTE[4], "s"),
    "_unadjusted": ("Unadjusted", PALETTE[2], "^"),
}
COLUMNS = ["d", "low", "high", "q"]


def draw_forest(figure: Figure, scan: pd.DataFrame, direction: str) -> None:
    """Draw a row for each feature of a scan. `direction` names the cases in which a positive d is higher."""
    axes, series, keys = figure.subplots(), _series(scan), []
    axes.axvline(0, color=GREY, linestyle=":")
    for place, (ending, table) in enumerate(series.items()):
        rows, (label, colour, marker) = np.arange(len(scan)) + 0.25 * (place - (len(series) - 1) / 2), SERIES[ending]
        estimates, lows, highs, qs = table.to_numpy(float).T
        axes.hlines(rows, lows, highs, colour, linewidth=np.where(qs < MAX_Q, 2, 0.8))
        faces = np.where(qs < MAX_Q, colour, "white")
        axes.scatter(estimates, rows, 28, faces, marker=marker, edgecolors=colour, zorder=3)
        keys.append(Line2D([], [], marker=marker, color=colour, label=label))
    axes.set_yticks(range(len(scan)), [textwrap.fill(meaning, 65, max_lines=3) for meaning in scan["meaning"]])
    axes.set(ylim=(len(scan) - 0.4, -0.6), xlabel=f"Cohen's d: above 0, higher in {direction}")
    axes.set_xlim(without_extremes(axes.get_xlim()))
    note_extremes(axes, np.concatenate([table["d"].to_numpy(float) for table in series.values()]))
    keys += [
        Line2D([], [], marker="o", linestyle="", color="black", markerfacecolor=face, label=label)
        for face, label in (("black", f"Significant (q < {MAX_Q})"), ("white", "Not significant"))
    ]
    figure.legend(handles=keys, loc="outside upper right", ncols=len(keys), frameon=False)


@as_image
def forest_figure(scan: pd.DataFrame, direction: str) -> Drawn:
    """Draw the forest plot for a page."""
    tables = {SERIES[ending][0]: table.set_axis(scan["meaning"]) for ending, table in _series(scan).items()}
    figure = Figure(figsize=(10, 1.1 + (0.28 + 0.06 * len(tables)) * len(scan)))
    draw_forest(figure, scan, direction)
    return figure, pd.concat(tables, names=["series", "feature"]).reset_index()


def without_extremes(limits: tuple[float, float]) -> tuple[float, float]:
    """Return the limits of an axis of Cohen's d, cut to `LARGEST_D`."""
    return max(limits[0], -LARGEST_D), min(limits[1], LARGEST_D)


def note_extremes(axes: Axes, effects: np.ndarray) -> None:
    """Say above the axes how many of these effects lie beyond `LARGEST_D`, if any do."""
    if count := (np.abs(effects) > LARGEST_D).sum():
        axes.set_title(f"Off the scale: {count}, with d beyond ±{LARGEST_D}", loc="right", fontsize=9)


def _series(scan: pd.DataFrame) -> Mapping[str, pd.DataFrame]:
    """Return the `COLUMNS` of each series that the scan has intervals of, by the ending of their names."""
    return {
        ending: scan[[column + ending for column in COLUMNS]].set_axis(COLUMNS, axis="columns")
        for ending in SERIES
        if not ending or (f"low{ending}" in scan and scan[f"d{ending}"].notna().any())
    }
