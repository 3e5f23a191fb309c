"""The numbered figures that follow the flow diagram. Series differ in line and marker, and so also in grey."""

import textwrap
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from surgest.analyses.outcomes.figures import significance_keys
from surgest.manuscript.results import Results, Study
from surgest.outcomes.measures.curves import draw_calibration, draw_decisions
from surgest.outcomes.measures.kaplan_meier import THIRDS
from surgest.rendering.exhibits import ONE_COLUMN_MM, TWO_COLUMNS_MM, Plot
from surgest.rendering.formatting import capitalised

# Of Okabe and Ito's palette for colour-blind readers.
BLUE, ORANGE, PURPLE, GREY = "#0072B2", "#E69F00", "#CC79A7", "#808080"
STYLES: dict[str, dict[str, Any]] = {
    "prediction": {"color": BLUE, "label": "The model", "linewidth": 1.6, "zorder": 3},
    "length_alone": {"color": ORANGE, "linestyle": "-.", "label": "Length alone"},
    "covariates_alone": {"color": PURPLE, "linestyle": (0, (1, 1)), "label": "Covariates alone"},
    "reference": {"color": GREY, "linewidth": 0.7},
}
MAX_GESTURES = 40


def result_figures(results: Results) -> Iterator[Plot]:
    if results.may_show_recognition:
        yield _recognition(results)
    for study in results.studies:
        if study.associations.get("strongest"):
            yield _associations(study, results.limits["max_q"])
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


def _associations(study: Study, max_q: float) -> Plot:
    table, direction = pd.DataFrame(study.associations["strongest"]), study.associations["direction"]
    adjusted = "Figures are adjusted for the covariates. " * ("adjusted_discoveries" in study.associations)
    series = (("All cases", "", "o", "black", -0.17), ("Within surgeons", "_within", "s", BLUE, 0.17))

    def draw(figure: Figure) -> None:
        axes, keys = figure.subplots(), []
        axes.axvline(0, linestyle=":", **STYLES["reference"])
        for label, end, marker, colour, shift in series:
            d, low, high, q = (table[name + end].astype(float) for name in ("d", "low", "high", "q"))
            if d.notna().any():
                axes.hlines(table.index + shift, low, high, colour, linewidth=0.8)
                faces = [colour if each < max_q else "white" for each in q]
                axes.scatter(d, table.index + shift, 16, faces, marker=marker, edgecolors=colour, zorder=3)
                keys.append(Line2D([], [], marker=marker, color=colour, label=label))
        keys += significance_keys(f"q < {max_q:g}")
        axes.set_yticks(table.index, [textwrap.fill(capitalised(name), 70, max_lines=3) for name in table["meaning"]])
        axes.set(ylim=(len(table) - 0.4, -0.6), xlabel=f"Cohen's d (above 0: higher in {direction})")
        figure.legend(handles=keys, loc="outside lower right", ncols=len(keys))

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
        draw=draw,
        width_mm=TWO_COLUMNS_MM,
        height_mm=28 + line_mm * len(table),
    )


def _performance(study: Study, results: Results) -> Plot:
    curves = {name: pd.DataFrame(columns).apply(_numeric) for name, columns in study.facts["curves"].items()}
    panels: dict[str, tuple[Callable[[Axes, pd.DataFrame], None], str]] = {
        "roc": (_roc, "ROC curves; the diagonal is chance."),
        "kaplan_meier": (
            _kaplan_meier,
            "Kaplan-Meier estimates at round times, by thirds of the predicted time to the event, with the numbers at "
            f"risk. A curve ends where fewer than {results.limits['min_cell']} cases are at risk.",
        ),
        "calibration": (
            partial(draw_calibration, styles=STYLES, quantity=study.kind.words.mean),
            "Calibration in equal groups of cases, with 95% confidence intervals; on the dotted line, predictions are "
            "right on average.",
        ),
        "decision_curve": (
            partial(draw_decisions, styles=STYLES),
            f"Net benefit of acting on the cases whose predicted risk that {study.name} is "
            f"{'no' if study.kind.outcome.better == 'higher' else 'yes'} reaches a threshold, beside "
            "acting on everyone and on no one; the band is the model's 95% confidence interval.",
        ),
    }
    letters = dict(zip(curves, "abc", strict=False))

    def draw(figure: Figure) -> None:
        for axes, (name, curve) in zip(_panels(figure, len(curves)), curves.items(), strict=True):
            panels[name][0](axes, curve)
            axes.set_title("")

    notes = [(f"({letter}) " if len(curves) > 1 else "") + panels[name][1] for name, letter in letters.items()]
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


def _roc(axes: Axes, curve: pd.DataFrame) -> None:
    axes.plot([0, 1], [0, 1], **STYLES["reference"])
    for column in (name for name in STYLES if name in curve):
        axes.plot([0, *curve["false_positive_rate"]], [0, *curve[column]], **STYLES[column])
    axes.set(xlabel="False-positive rate", ylabel="True-positive rate")
    axes.legend(loc="lower right")


def _kaplan_meier(axes: Axes, curves: pd.DataFrame) -> None:
    times = sorted(curves["time"].unique())
    at_risk = curves.pivot(index="time", columns="group", values="at_risk").reindex(columns=list(THIRDS))
    for (name, (colour, line)), marker in zip(THIRDS.items(), "os^", strict=True):
        own = curves[curves["group"] == name]
        axes.plot(own["time"], own["survival"], color=colour, linestyle=line, marker=marker, label=name)
        axes.fill_between(own["time"], own["low"], own["high"], color=colour, alpha=0.12, linewidth=0)
    counts = ["\n".join(f"{each:.0f}" if each > 0 else "\N{EN DASH}" for each in at_risk.loc[time]) for time in times]
    axes.set_xticks(times, [f"{time:g}\n\n{own}" for time, own in zip(times, counts, strict=True)])
    axes.set(
        xlabel="Time, above the numbers at risk in the order of the key", ylabel="Share with no event", ylim=(0, 1.03)
    )
    axes.legend()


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
