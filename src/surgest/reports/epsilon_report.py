"""The report of what private training costs, and what it takes from an attacker."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from surgest.rendering.canvas import GREY, INK, Drawn, as_image
from surgest.rendering.pages import render
from surgest.rendering.report import Report, flat
from surgest.reports.answers.style import epsilon_answer


def epsilon_report(metrics: Mapping[str, Any]) -> Report:
    curve = pd.DataFrame(
        {"epsilon": point["epsilon"], **flat(point["utility"]), **flat(point["attack"]["reference_models"])}
        for point in metrics.get("points", ())
    )
    image = _curve(curve, metrics["baselines"]["bigram"]) if len(curve) else None
    return Report(
        render("analyses/epsilon/page.html", answer=epsilon_answer(metrics), image=image, **metrics),
        {"curve": curve},
        metrics,
    )


@as_image
def _curve(curve: pd.DataFrame, bigram: Mapping[str, Any]) -> Drawn:
    figure = Figure((9.5, 3))
    panels = {
        "next_gesture_top1": ("Next gesture foreseen, %", bigram["next_gesture_top1"], "bigram"),
        "next_gesture_log_loss": ("Its log-loss", bigram["next_gesture_log_loss"], "bigram"),
        "auc": ("The attack's AUC", 0.5, "guessing"),
    }
    for axes, (name, (title, level, meaning)) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        axes.plot(curve.index, curve[name], "o-", color=INK)
        axes.vlines(curve.index, curve[f"{name}_low"], curve[f"{name}_high"], color=INK)
        axes.axhline(level, color=GREY, linestyle=":", label=meaning)
        axes.set_xticks(curve.index, ["none" if pd.isna(each) else f"{each:g}" for each in curve["epsilon"]])
        axes.set(title=title, xlabel="Epsilon")
        axes.legend(frameon=False)
    return figure, curve
