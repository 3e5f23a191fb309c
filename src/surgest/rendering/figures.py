"""The figures of timelines, recognisers and labels."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from surgest.annotations.timeline_csv import timelines_to_table
from surgest.core.timeline import Timeline
from surgest.recognition.probabilities import Probabilities
from surgest.rendering.canvas import GREY, PALETTE, Drawn, as_image, gesture_colours, mark_names
from surgest.rendering.formatting import clock

# More points than a page has pixels would only make the file large.
MAX_POINTS = 1200
# Neighbours that differ in more than hue.
SITE_COLOURS = (*PALETTE[::4], *PALETTE[2::4], *PALETTE[1::2])


@as_image
def timelines_over_probabilities(timelines: Mapping[str, Timeline], probabilities: Probabilities) -> Drawn:
    colours = gesture_colours(probabilities.labels)
    height = 2.1 + 0.3 * len(timelines)
    # Every analysed video gets this figure, and working out its margins would be a third of the time.
    margins = {"left": 0.085, "right": 0.975, "bottom": 0.48 / height, "top": 0.99, "hspace": 0.1}
    figure = Figure(figsize=(10, height), layout="none")  # type: ignore[arg-type]  # Documented, but not in the stubs.
    bars, stack = figure.subplots(2, 1, sharex=True, height_ratios=[0.3 * len(timelines), 1.6], gridspec_kw=margins)
    for row, timeline in enumerate(timelines.values()):
        bars.broken_barh(
            [(gesture.start_s, gesture.duration_s) for gesture in timeline],
            (row - 0.42, 0.84),
            facecolors=[colours.get(gesture.label, GREY) for gesture in timeline],
            # The white edge is what shows a gesture apart from its own repeat.
            edgecolor="white",
            linewidth=min(1.0, 60 / max(1, len(timeline))),
        )
    bars.set_yticks(range(len(timelines)), list(timelines))
    bars.set_ylim(len(timelines) - 0.5, -0.5)
    bars.tick_params(length=0)
    bars.spines[:].set_visible(False)

    binned, columns = [], [f"p_{label}" for label in probabilities.labels]
    for points_s, means in probabilities.binned(MAX_POINTS):
        binned.append(
            pd.DataFrame(means.astype(float).round(3), columns=columns).assign(
                shows="Probabilities", start_s=points_s[:-1], end_s=points_s[1:]
            )
        )
        stack.stackplot(points_s, np.vstack([means, means[-1]]).T, colors=list(colours.values()), linewidth=0)
    stack.set(ylim=(0, 1), ylabel="Probability", xlabel="Time in the video")
    stack.set_xlim(probabilities.times_s[0], probabilities.times_s[-1] + probabilities.step_s)
    stack.xaxis.set_major_formatter(FuncFormatter(lambda time_s, _: clock(time_s)))
    shown = [timelines_to_table(timelines).rename(columns={"case_id": "shows"}), pd.concat(binned)]
    return figure, pd.concat(shown, ignore_index=True)


@as_image
def label_shares(use: pd.DataFrame, names: Mapping[str, str]) -> Drawn:
    """Draw each label's share of time at each site, from the columns `label`, `site` and `share_of_time`."""
    shares = 100 * use.pivot(index="label", columns="site", values="share_of_time").loc[use["label"].unique()]
    shares = shares.sort_values(list(shares.index), axis="columns")
    figure = Figure(figsize=(10, 1.2 + 0.24 * len(shares)))
    axes = figure.subplots()
    for (_, of_site), colour, marker in zip(shares.items(), cycle(SITE_COLOURS), cycle("os^Dv")):
        axes.scatter(of_site, range(len(shares)), 26, colour, marker=marker, alpha=0.8, linewidths=0)
    axes.set_yticks(range(len(shares)), [names[label] for label in shares.index])
    axes.set(ylim=(len(shares) - 0.5, -0.5), xlabel="Mean share of a case's time (%)")
    axes.grid(axis="y", color="#eeeeee")
    axes.set_axisbelow(True)
    legend = figure.legend(axes.collections, list(shares), loc="outside right upper", frameon=False)
    mark_names(legend.get_texts(), "site")
    return figure, use[["label", "site", "share_of_time"]]
