"""The figures of outcome studies."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from surgest.outcomes.effects.associations import MAX_Q
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.rendering.canvas import GREY, INK, PALETTE, Drawn, as_image

# A feature that only a few cases have can reach a d of dozens, and would squeeze all others into a dot.
LARGEST_D = 6
# The colour and the marker of each series in a forest plot.
SERIES = ((INK, "o"), (PALETTE[4], "s"), (PALETTE[2], "^"))
STYLES: dict[str, dict] = {
    "prediction": {"color": INK, "zorder": 3},
    "length_alone": {"color": PALETTE[4], "label": "Length alone", "linewidth": 1},
    "covariates_alone": {"color": PALETTE[2], "label": "Covariates alone", "linewidth": 1},
    "reference": {"color": GREY},
}


@as_image
def study_figure(kind: OutcomeKind, predictions: pd.DataFrame, curves: Mapping[str, pd.DataFrame], label: str) -> Drawn:
    figure = Figure()
    return figure, kind.draw(
        figure, predictions, curves, STYLES | {"prediction": STYLES["prediction"] | {"label": label}}
    )


@as_image
def forest(names: Sequence[str], series: Mapping[str, pd.DataFrame], axis_label: str) -> Drawn:
    """One row for each name. Each table has, in this order, an estimate, its low and high, and its q."""
    figure = Figure(figsize=(10, 1.1 + (0.28 + 0.06 * len(series)) * len(names)))
    axes = figure.subplots()
    axes.axvline(0, color=GREY, linestyle=":")
    keys = []
    for index, (label, table) in enumerate(series.items()):
        rows, colour = np.arange(len(names)) + 0.25 * (index - (len(series) - 1) / 2), SERIES[index][0]
        estimates, lows, highs, qs = table.to_numpy(float).T
        axes.hlines(rows, lows, highs, colour, linewidth=np.where(qs < MAX_Q, 2, 0.8))
        faces = np.where(qs < MAX_Q, colour, "white")
        axes.scatter(estimates, rows, 28, faces, marker=SERIES[index][1], edgecolors=colour, zorder=3)
        keys.append(Line2D([], [], marker=SERIES[index][1], color=colour, label=label))
    axes.set_yticks(range(len(names)), [textwrap.fill(name, 65, max_lines=3) for name in names])
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=axis_label, xlim=_without_extremes(axes.get_xlim()))
    _note_extremes(axes, np.concatenate([table.iloc[:, 0] for table in series.values()]))
    keys += significance_keys(f"Significant (q < {MAX_Q})")
    figure.legend(handles=keys, loc="outside upper right", ncols=len(keys), frameon=False)
    tables = {
        label: table.set_axis(["d", "low", "high", "q"], axis=1).set_axis(names) for label, table in series.items()
    }
    return figure, pd.concat(tables, names=["series", "feature"]).reset_index()


@as_image
def effect_sizes(both: pd.DataFrame) -> Drawn:
    figure = Figure(figsize=(4.8, 4.2))
    axes, x, y = figure.subplots(), both["d_annotated"], both["d_predicted"]
    # Thousands of dots would make a large file of little use.
    axes.scatter(x, y, 6, GREY, alpha=0.6, linewidths=0, rasterized=len(x) > 500)
    limits = pd.concat([x, y]).agg(["min", "max"])
    axes.plot(limits, limits, ":", color=GREY)
    shared = both[both["shared_top"]]
    axes.scatter(shared["d_annotated"], shared["d_predicted"], 16, INK, label="In both top lists")
    axes.set(xlabel="Cohen's d from annotated timelines", ylabel="Cohen's d from predicted timelines")
    axes.set(xlim=_without_extremes(axes.get_xlim()), ylim=_without_extremes(axes.get_ylim()))
    _note_extremes(axes, both[["d_annotated", "d_predicted"]].abs().max(axis=1).to_numpy())
    axes.legend(frameon=False)
    return figure, both[["d_annotated", "d_predicted", "shared_top"]].reset_index()


def significance_keys(significant: str) -> list[Line2D]:
    """The legend's entries for a filled marker, which is labelled `significant`, and for an open one."""
    return [
        Line2D([], [], marker="o", linestyle="", color="black", markerfacecolor=face, label=label)
        for face, label in (("black", significant), ("white", "Not significant"))
    ]


def _without_extremes(limits: tuple[float, float]) -> tuple[float, float]:
    return max(limits[0], -LARGEST_D), min(limits[1], LARGEST_D)


def _note_extremes(axes: Axes, effects: np.ndarray) -> None:
    if count := (np.abs(effects) > LARGEST_D).sum():
        axes.set_title(f"Off the scale: {count}, with d beyond ±{LARGEST_D}", loc="right", fontsize=9)
