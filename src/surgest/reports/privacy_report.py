"""The report of the privacy audit, for a data protection officer."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter

from surgest.privacy.attacks import ATTACKS
from surgest.privacy.membership import Finding
from surgest.privacy.verdicts import p_limit
from surgest.rendering.canvas import GREY, INK, PALETTE, Drawn, as_image
from surgest.rendering.pages import render
from surgest.rendering.report import Report, flat, stacked
from surgest.reports.answers.privacy import MODELS, privacy_answer

MOST_EXPOSED = 3
TITLES = {
    **MODELS,
    "cases": "A case",
    "surgeons": "A surgeon",
    "registered": "A case, in the registered model",
    "loss_threshold": "Loss threshold",
    "reference_models": "Reference models",
}


def privacy_report(metrics: Mapping[str, Any], findings: Mapping[tuple[str, str], Finding]) -> Report:
    """`findings` is by model and level."""
    keyed = [({"model": model, "level": level}, finding) for (model, level), finding in findings.items()]
    attacks = [
        keys | {"attack": attack, **flat(finding.figures[attack]), "p": finding.figures[attack]["p"]}
        for keys, finding in keyed
        for attack in ATTACKS
    ]
    tables = {
        "attacks": pd.DataFrame(attacks),
        "roc": stacked((keys, finding.curves) for keys, finding in keyed),
        "exposure": stacked(
            (keys, finding.exposure.rename_axis("record").reset_index())
            for keys, finding in keyed
            if finding.exposure.size
        ),
    }
    most_exposed = {
        key: _most_exposed(finding.exposure["auc"]) for key, finding in findings.items() if finding.exposure.size
    }
    detected = {(name, level) for name, model in metrics["models"].items() for level in model["detected"]}
    roc = _roc(tables["roc"], detected) if findings else None
    page = render(
        "analyses/privacy/page.html",
        answer=privacy_answer(metrics),
        titles=TITLES,
        attacks=list(ATTACKS),
        roc=roc,
        most_exposed=most_exposed,
        p_limit=p_limit(),
        **metrics,
    )
    return Report(page, tables, metrics)


def _most_exposed(aucs: pd.Series) -> dict[str, Any]:
    """Only records that stand above all the others are named. Among ties, any choice would be arbitrary."""
    shown = aucs.dropna().round(2).sort_values(ascending=False, kind="stable")
    rest = shown.iloc[MOST_EXPOSED:]
    return {
        "named": shown[shown > rest.max()] if len(rest) else shown,
        "highest": shown.max(),
        "tied": int((shown == shown.max()).sum()),
        "records": len(aucs),
    }


@as_image
def _roc(curves: pd.DataFrame, detected: Collection[tuple[str, str]]) -> Drawn:
    models, levels = list(curves["model"].unique()), list(curves["level"].unique())
    figure = Figure((1 + 2.2 * len(models), 0.7 + 2.3 * len(levels)))
    panels = figure.subplots(len(levels), len(models), squeeze=False, sharex="row", sharey="row")
    for (model, level), rows in curves.groupby(["model", "level"], sort=False):
        axes = panels[levels.index(level), models.index(model)]
        least = 0.8 * curves["false_positive_rate"][curves["level"] == level].min()
        axes.plot([least, 1], [least, 1], ":", color=GREY, label="Guessing")
        for (colour, line), (attack, curve) in zip(
            ((PALETTE[4], "--"), (INK, "-")), rows.groupby("attack"), strict=True
        ):
            found = curve["true_positive_rate"].clip(lower=least / 2)
            axes.step(curve["false_positive_rate"], found, line, where="post", color=colour, label=TITLES[attack])
        axes.set(xscale="log", yscale="log", xlim=(least, 1.05), ylim=(least / 2, 1.1))
        verdict, weight = ("leak detected", "bold") if (model, level) in detected else ("no leak detected", "normal")
        axes.set_title(f"{TITLES[model]}\n{TITLES[level].lower()}\n{verdict}", fontsize=9, fontweight=weight)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_ticks([rate for rate in (0.001, 0.01, 0.03, 0.1, 0.25, 0.5, 1) if rate >= least])
            axis.set(
                major_formatter=PercentFormatter(1, decimals=0 if least > 0.001 else 1), minor_formatter=NullFormatter()
            )
        axes.tick_params(labelsize=8)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.supxlabel("Outsiders wrongly named", fontsize=10)
    figure.supylabel("Members found", fontsize=10)
    return figure, curves
