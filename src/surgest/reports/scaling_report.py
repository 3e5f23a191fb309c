"""The report of the data-scaling audit."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from surgest.rendering.canvas import INK, Drawn, as_image
from surgest.rendering.formatting import MEASURES
from surgest.rendering.pages import render
from surgest.rendering.report import Report, stacked
from surgest.reports.answers.scaling import cases_in_words, scaling_answer, trend

SHOWN = ("auc", "accuracy", "f1_50", "spearman", "c_index")
# By name: a curve, or the reason why there is none.
Curves = Mapping[str, dict[str, Any] | str]


def scaling_report(recognisers: Curves, sites: Curves, outcomes: Curves, facts: Mapping[str, Any]) -> Report:
    # By a figure, since the order of the names would show in a de-identified copy.
    sites = dict(sorted(sites.items(), key=lambda s: 0 if isinstance(s[1], str) else -s[1]["points"][0]["auc"]["mean"]))
    given = {"recognisers": recognisers, "sites": sites, "outcomes": outcomes}
    curves: dict[str, dict[str, Any]] = {
        kind: {name: {"skipped": each} if isinstance(each, str) else _with_more(each) for name, each in own.items()}
        for kind, own in given.items()
    }
    drawn = {(kind, name): each for kind, own in curves.items() for name, each in own.items() if "points" in each}
    metrics = {
        **{name: _by_percent(each) for name, each in curves["recognisers"].items() if "points" in each},
        "outcome_model": {name: _by_percent(each) for name, each in curves["outcomes"].items() if "points" in each},
        "curves": curves,
        **facts,
        **({} if drawn else {"skipped": "no model has enough cases"}),
    }
    images = {
        key: _curve(each["points"], "The site's own cases added" if key[0] == "sites" else "Cases to learn from")
        for key, each in drawn.items()
    }
    tables = {
        part: stacked(
            ({"kind": kind, "name": name}, pd.json_normalize(each[part], sep="_"))
            for (kind, name), each in drawn.items()
            if each.get(part)
        )
        for part in ("points", "needed")
    }
    page = render(
        "analyses/scaling/page.html",
        answer=scaling_answer(metrics),
        images=images,
        trend=trend,
        in_words=cases_in_words,
        **metrics,
    )
    return Report(page, tables, metrics)


def _with_more(curve: dict[str, Any]) -> dict[str, Any]:
    """How many cases each target needs beyond those that are annotated already."""
    needed = [
        each
        | {
            f"more_{key}": each[key] and max(0, each[key] - curve["cases"])
            for key in ("cases", "low", "high")
            if key in each
        }
        for each in curve.get("needed", ())
    ]
    return curve | {"needed": needed}


def _by_percent(curve: Mapping[str, Any]) -> dict[str, float]:
    measure = next(name for name in SHOWN if name in curve["points"][0])
    return {str(point["percent"]): point[measure]["mean"] for point in curve["points"]}


@as_image
def _curve(points: list[dict[str, Any]], axis_label: str) -> Drawn:
    measures, counts = [name for name in SHOWN if name in points[0]], [point["cases"] for point in points]
    figure = Figure((3.2 * len(measures) + 0.4, 2.8))
    for axes, name in zip(figure.subplots(1, len(measures), squeeze=False)[0], measures, strict=True):
        own = pd.DataFrame([point[name] for point in points])
        axes.fill_between(counts, own["low"], own["high"], color=INK, alpha=0.15, linewidth=0)
        axes.plot(counts, own["mean"], "o-", color=INK)
        axes.set(title=MEASURES[name], xlabel=axis_label)
    return figure, pd.json_normalize(points, sep="_")
