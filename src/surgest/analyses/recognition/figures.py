"""The figures of a recogniser's scores."""

import textwrap
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from surgest.recognition.results import RecognitionScores, Reliability
from surgest.rendering.canvas import GREY, INK, Drawn, as_image, mark_names
from surgest.rendering.exhibits import TWO_COLUMNS_MM, Plot, by_panel, lettered_panels

MAX_GESTURES = 40


@as_image
def gesture_roc_curves(curves: pd.DataFrame, colours: Mapping[str, str]) -> Drawn:
    """Draw the true-positive rates, which have a column for each label, against their index."""
    figure = Figure(figsize=(4.4, 4.2))
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    for label, rates in curves.items():
        axes.plot(curves.index, rates, color=colours[label])
    axes.set(xlabel="False-positive rate", ylabel="True-positive rate", xlim=(-0.01, 1), ylim=(0, 1.01))
    return figure, curves.reset_index()


@as_image
def auc_by_video(cases: pd.DataFrame) -> Drawn:
    """Draw a dot for each case, from the columns `site` and `auc`."""
    sites = dict(sorted(cases.dropna(subset="auc").groupby("site")["auc"], key=lambda site: -site[1].median()))
    figure = Figure(figsize=(10, 1.0 + 0.45 * len(sites)))
    axes = figure.subplots()
    for row, aucs in enumerate(sites.values()):
        axes.scatter(aucs, row + np.random.default_rng(0).uniform(-0.22, 0.22, len(aucs)), 18, INK, alpha=0.6)
        axes.vlines(aucs.median(), row - 0.38, row + 0.38, "black")
    axes.axvline(0.5, color=GREY, linestyle=":")
    axes.set_yticks(range(len(sites)), list(sites))
    axes.set(ylim=(len(sites) - 0.4, -0.6), xlabel="AUC of a video (0.5 is chance; the bar is the site's median)")
    axes.set_xlim(right=1.005)
    mark_names(axes.get_yticklabels(), "site")
    return figure, cases[["site", "auc"]].rename_axis("case_id").reset_index()


@as_image
def reliability_curve(groups: Reliability) -> Drawn:
    """Draw the share of right labels against the confidence that they were given."""
    figure = Figure(figsize=(4.4, 4.2))
    _draw_reliability(figure.subplots(), groups)
    return figure, pd.DataFrame(groups.model_dump())


def recognition_figure(scores: RecognitionScores, names: Mapping[str, str]) -> Plot:
    """Return the manuscript's figure of each gesture's AUC, and of the reliability curve. `names` are by label."""
    labels = scores.weakest_labels()[:MAX_GESTURES]
    gestures, aucs = [names[label] for label in labels], [scores.class_auc[label] for label in labels]

    def draw(figure: Figure) -> None:
        (by_gesture, confidence), rows = lettered_panels(figure, 2), range(len(labels))
        by_gesture.hlines(rows, 0.5, aucs, GREY, linewidth=0.7)
        by_gesture.plot(aucs, rows, "o", color=INK)
        by_gesture.axvline(0.5, linestyle=":", color=GREY)
        by_gesture.set_yticks(rows, [textwrap.fill(name, 38, max_lines=2) for name in gestures])
        by_gesture.set(xlabel="AUC", xlim=(min([0.5, *aucs]) - 0.02, 1.02))
        _draw_reliability(confidence, scores.reliability)

    cut = ", for those that are recognised least well" if len(scores.class_auc) > MAX_GESTURES else ""
    line_mm = 6 if any(len(name) > 38 for name in gestures) else 4
    reliability = pd.DataFrame({"confidence": scores.reliability.confidence, "right": scores.reliability.right})
    return Plot(
        key="recognition figure",
        title="Recognition of each gesture, and the calibration of its confidence",
        note=f"(a) The AUC of each gesture over the frames of all videos, out of fold{cut}; the dotted line is chance. "
        "(b) Each point is an equal group of predicted gestures; on the dotted line, confidence means what it says.",
        items="9b",
        data=by_panel({"a": pd.DataFrame({"gesture": gestures, "auc": aucs}), "b": reliability}),
        draw=draw,
        width_mm=TWO_COLUMNS_MM,
        height_mm=min(220, max(70, 20 + line_mm * len(labels))),
    )


def _draw_reliability(axes: Axes, groups: Reliability) -> None:
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    axes.plot(groups.confidence, groups.right, "o-", color=INK)
    axes.set(xlabel="Confidence of predicted gestures", ylabel="Share whose label is right")
