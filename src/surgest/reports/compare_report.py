"""The report that compares backbones, heads and ways of fine-tuning."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from surgest.rendering.canvas import GREY, INK, Drawn, as_image
from surgest.rendering.pages import render
from surgest.rendering.report import Report, flat
from surgest.reports.answers.recognition import compare_answer


def compare_report(figures: Mapping[str, Any], scores: pd.DataFrame, facts: Mapping[str, Any]) -> Report:
    """`scores` is indexed by variant and case."""
    metrics = {"variants": figures, **facts}
    table = pd.DataFrame({"variant": name, **flat(each)} for name, each in figures.items())
    page = render("analyses/compare/page.html", answer=compare_answer(metrics), image=_figure(table, scores), **metrics)
    return Report(page, {"variants": table, "cases": scores.reset_index()}, metrics)


@as_image
def _figure(table: pd.DataFrame, scores: pd.DataFrame) -> Drawn:
    figure = Figure((10, 1.1 + 0.4 * len(table)))
    boxes, gains = figure.subplots(1, 2, sharey=True)
    aucs = [scores.loc[name, "auc"].dropna() for name in table["variant"]]
    boxes.boxplot(aucs, positions=table.index, orientation="horizontal", medianprops={"color": INK}, widths=0.6)
    gains.hlines(table.index, table["auc_gain_low"], table["auc_gain_high"], color=INK)
    gains.plot(table["auc_gain"], table.index, "o", color=INK)
    gains.axvline(0, color=GREY, linestyle=":")
    boxes.set_yticks(table.index, table["variant"])
    boxes.set(xlabel="AUC of a video", ylim=(len(table) - 0.5, -0.5))
    gains.set(xlabel="Gain in AUC over the first")
    return figure, scores["auc"].rename_axis(["variant", "case_id"]).reset_index().merge(
        table.filter(regex="variant|gain")
    )
