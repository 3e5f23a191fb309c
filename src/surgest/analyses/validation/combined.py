"""The report of pooled validations, with its forest plots."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from surgest.analyses.validation.answer import combined_answer
from surgest.outcomes.measures.measure import CALIBRATION_SLOPE, LOG, OBSERVED_OVER_EXPECTED
from surgest.rendering.canvas import GREY, INK, PALETTE, Drawn, as_image
from surgest.rendering.pages import Page
from surgest.rendering.tables import stacked
from surgest.validation.combined import MANY_COHORTS, CombinedResult, PooledSection

TABLE = "forest"
POOLED, PREDICTED = "Pooled", "A further cohort"
# These are plotted beside the headline, each with its value for a perfect model.
PLOTTED = {OBSERVED_OVER_EXPECTED.name: 1, CALIBRATION_SLOPE.name: 1}


def combined_page(result: CombinedResult) -> Page:
    sections = [("Recognition", result.recognition)] if result.recognition else []
    sections += result.outcomes.items()
    table = stacked(
        ({"of": name, "measure": measure}, _rows(section, measure))
        for name, section in sections
        for measure in section.cohorts
    )
    values = {
        "result": result,
        "answer": combined_answer(result),
        "sections": sections,
        "simulated": result.simulated,
        "forest": forest_plot,
        "plotted": PLOTTED,
        "many_cohorts": MANY_COHORTS,
    }
    return Page("analyses/validation/combined.html", values, {TABLE: table})


def _rows(section: PooledSection, measure: str) -> pd.DataFrame:
    rows = [
        *(
            {"row": "cohort", "cohort": name, "cases": estimate.cases, **dict(estimate)}
            for name, estimate in section.cohorts[measure].items()
        ),
        {"row": "pooled", "cohort": POOLED, **section.estimates[measure]._asdict()},
        {"row": "prediction", "cohort": PREDICTED, **dict(section.prediction_interval[measure])},
    ]
    numbers = dict.fromkeys(("value", "low", "high", "standard_error", "weight"), float)
    return pd.DataFrame(rows).astype(numbers | {"cases": "Int64"})


@as_image
def forest_plot(section: PooledSection, measure: str, title: str) -> Drawn:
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
    if section.heterogeneity[measure].scale == LOG.name:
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
