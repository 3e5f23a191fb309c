"""The report of pooled validations, with its forest plots."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from surgest.analyses.validation.answer import combined_answer
from surgest.rendering.canvas import GREY, INK, PALETTE, Drawn, as_image
from surgest.rendering.pages import render
from surgest.rendering.report import Report, stacked
from surgest.validation.combined import MANY_COHORTS

TABLE = "forest"
POOLED, PREDICTED = "Pooled", "A further cohort"
# Beside the headline, each with its value for a perfect model.
PLOTTED = {"observed_over_expected": 1, "calibration_slope": 1}


def combined_report(metrics: Mapping[str, Any]) -> Report:
    sections = [("Recognition", metrics["recognition"])] if "recognition" in metrics else []
    sections += metrics["outcomes"].items()
    table = stacked(
        ({"of": name, "measure": measure}, _rows(own, measure)) for name, own in sections for measure in own["cohorts"]
    )
    page = render(
        "analyses/validation/combined.html",
        metrics=metrics,
        answer=combined_answer(metrics),
        sections=sections,
        simulated=metrics["simulated"],
        forest=forest_plot,
        plotted=PLOTTED,
        many_cohorts=MANY_COHORTS,
        menu={},
    )
    return Report(page, {TABLE: table})


def _rows(section: Mapping[str, Any], measure: str) -> pd.DataFrame:
    rows = [
        *({"row": "cohort", "cohort": name, **own} for name, own in section["cohorts"][measure].items()),
        {"row": "pooled", "cohort": POOLED, "value": section[measure], **section["interval"][measure]},
        {"row": "prediction", "cohort": PREDICTED, **section["prediction_interval"][measure]},
    ]
    numbers = dict.fromkeys(("value", "low", "high", "standard_error", "weight"), float)
    return pd.DataFrame(rows).astype(numbers | {"cases": "Int64"})


@as_image
def forest_plot(section: Mapping[str, Any], measure: str, title: str) -> Drawn:
    table = _rows(section, measure)
    count, pooled, further = len(table) - 2, table.iloc[-2], table.iloc[-1]
    figure = Figure(figsize=(10, 1.0 + 0.3 * len(table)))
    axes, cohorts = figure.subplots(), table[:count]
    axes.hlines(cohorts.index, cohorts["low"], cohorts["high"], INK)
    axes.scatter(cohorts["value"], cohorts.index, 12 + 160 * cohorts["weight"].fillna(0), INK, marker="s")
    diamond = pooled[["low", "value", "high", "value"]].to_numpy(float)
    axes.fill(diamond, count + np.array([0, 0.3, 0, -0.3]), color=INK)
    axes.hlines(count + 1, further["low"], further["high"], PALETTE[4], linewidth=3)
    if measure in PLOTTED:
        axes.axvline(PLOTTED[measure], color=GREY, linestyle=":")
    if section["heterogeneity"][measure]["scale"] == "log":
        axes.set_xscale("log")
        few_decades = np.ptp(np.log10(axes.get_xlim())) < 3
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7) if few_decades else (1,)))
        axes.xaxis.set(major_formatter=FuncFormatter(lambda value, _: f"{value:g}"), minor_formatter=NullFormatter())
    axes.set_yticks(table.index, [textwrap.shorten(name, 50) if " " in name else name[:50] for name in table["cohort"]])
    axes.set(ylim=(len(table) - 0.4, -0.6), xlabel=title)
    axes.secondary_yaxis("right").set_yticks(table.index, [_estimate_text(row) for row in table.itertuples()])
    return figure, table


def _estimate_text(row: Any) -> str:
    interval = f"{row.low:z.2f} to {row.high:z.2f}" if pd.notna(row.low) else "no interval"
    weight = f", {row.weight:.0%}" if pd.notna(row.weight) else ""
    return f"{row.value:z.2f} ({interval}){weight}" if pd.notna(row.value) else interval
