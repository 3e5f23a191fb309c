"""The numbered figures that follow the flow diagram. Series differ in line and marker, and so also in grey."""

import textwrap
from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from surgest.analyses.associations.figures import draw_forest
from surgest.analyses.outcomes.figures import draw_panel
from surgest.manuscript.results import Results, Study
from surgest.rendering.exhibits import ONE_COLUMN_MM, TWO_COLUMNS_MM, Plot
from surgest.rendering.formatting import capitalised

GREY = "#808080"
STYLES: dict[str, dict[str, Any]] = {"reference": {"color": GREY, "linewidth": 0.7}}
MAX_GESTURES = 40


def result_figures(results: Results) -> Iterator[Plot]:
    if results.may_show_recognition:
        yield _recognition(results)
    for study in results.studies:
        if study.associations.get("strongest"):
            yield _associations(study)
        if study.model:
            yield _performance(study, results)


def _recognition(results: Results) -> Plot:
    aucs = pd.Series(results.recogniser["class_auc"], dtype=float).dropna().sort_values().head(MAX_GESTURES)
    gestures = pd.DataFrame({"gesture": aucs.index.map(results.design["labels"]), "auc": aucs.to_numpy()})
    reliability = pd.DataFrame(results.recogniser["reliability"])[["confidence", "right"]]

    def draw(figure: Figure) -> None:
        by_gesture, confidence = _panels(figure, 2)
        by_gesture.hlines(gestures.index, 0.5, gestures["auc"], GREY, linewidth=0.7)
        by_gesture.plot(gestures["auc"], gestures.index, "o", color="black")
        by_gesture.axvline(0.5, linestyle=":", **STYLES["reference"])
        by_gesture.set_yticks(gestures.index, [textwrap.fill(name, 38, max_lines=2) for name in gestures["gesture"]])
        by_gesture.set(xlabel="AUC", xlim=(min(0.48, aucs.min() - 0.02), 1.02))
        confidence.plot([0, 1], [0, 1], ":", **STYLES["reference"])
        confidence.plot(reliability["confidence"], reliability["right"], "o-", color="black")
        confidence.set(xlabel="Confidence of predicted gestures", ylabel="Share whose label is right")

    cut = ", for those that are recognised least well" if len(results.recogniser["class_auc"]) > MAX_GESTURES else ""
    line_mm = 6 if gestures["gesture"].str.len().max() > 38 else 4
    return Plot(
        key="recognition figure",
        title="Recognition of each gesture, and the calibration of its confidence",
        note=f"(a) The AUC of each gesture over the frames of all videos, out of fold{cut}; the dotted line is chance. "
        "(b) Each point is an equal group of predicted gestures; on the dotted line, confidence means what it says.",
        items=["9b"],
        data=_stacked({"a": gestures, "b": reliability}),
        draw=draw,
        width_mm=TWO_COLUMNS_MM,
        height_mm=min(220, max(70, 20 + line_mm * len(gestures))),
    )


def _associations(study: Study) -> Plot:
    table, direction = pd.DataFrame(study.associations["strongest"]), study.associations["direction"]
    adjusted = "Figures are adjusted for the covariates. " * ("adjusted_discoveries" in study.associations)

    line_mm = 9.5 if table["meaning"].str.len().max() > 140 else 7
    return Plot(
        key=f"associations of {study.name}",
        title=f"The features with the lowest p-values for {study.name}",
        note=adjusted
        + "Lines are 95% confidence intervals, and a filled marker is significant after correction for the false "
        "discovery rate; for all cases, by the two tests combined. These features were chosen among many, so their "
        "effects are overstated.",
        items=[],
        data=table.drop(columns=["cases", "differs_within", "higher_is_good", "higher"]),
        draw=partial(draw_forest, scan=table.assign(meaning=table["meaning"].map(capitalised)), direction=direction),
        width_mm=TWO_COLUMNS_MM,
        height_mm=28 + line_mm * len(table),
    )


def _performance(study: Study, results: Results) -> Plot:
    curves = {name: pd.DataFrame(columns).apply(_numeric) for name, columns in study.facts["curves"].items()}
    captions = {
        "roc": "ROC curves; the diagonal is chance.",
        "kaplan_meier": (
            "Kaplan-Meier estimates at round times, by thirds of the predicted time to the event, with the numbers at "
            f"risk. A curve ends where fewer than {results.limits['min_cell']} cases are at risk."
        ),
        "calibration": (
            "Calibration in equal groups of cases, with 95% confidence intervals; on the dotted line, predictions are "
            "right on average."
        ),
        "decision_curve": (
            f"Net benefit of acting on the cases whose predicted risk that {study.name} is "
            f"{'no' if study.outcome.better == 'higher' else 'yes'} reaches a threshold, beside "
            "acting on everyone and on no one; the band is the model's 95% confidence interval."
        ),
    }
    letters = dict(zip(curves, "abc", strict=False))

    def draw(figure: Figure) -> None:
        for axes, (name, curve) in zip(_panels(figure, len(curves)), curves.items(), strict=True):
            draw_panel(axes, name, curve, study.kind)
            axes.set_title("")

    notes = [(f"({letter}) " if len(curves) > 1 else "") + captions[name] for name, letter in letters.items()]
    return Plot(
        key=f"performance of {study.name}",
        title=f"Cross-validated performance of the model of {study.name}",
        note=" ".join(
            [*notes, "Cases are ranked within their own folds, and the folds of all partitions are averaged."]
        ),
        items=["23a"],
        data=_stacked({letter: curves[name] for name, letter in letters.items()}),
        draw=draw,
        width_mm=TWO_COLUMNS_MM if len(curves) > 1 else ONE_COLUMN_MM,
        height_mm=68 if len(curves) == 3 else 80,
    )


def _panels(figure: Figure, count: int) -> list[Axes]:
    panels = list(figure.subplots(1, count, squeeze=False)[0])
    for axes, letter in zip(panels, "abc" if count > 1 else "", strict=False):
        axes.set_title(letter, loc="left", fontweight="bold")
    return panels


def _numeric(column: pd.Series) -> pd.Series:
    """A column in which nothing is defined is read from JSON as objects."""
    return column.astype(float) if column.isna().all() else column


def _stacked(panels: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(panels, names=["panel", None]).reset_index("panel").reset_index(drop=True)
