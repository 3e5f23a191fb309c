"""The page of how far predicted timelines agree with annotated ones, and its tables."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from surgest.analyses.associations.figures import note_extremes, without_extremes
from surgest.analyses.concordance.answer import concordance_answer
from surgest.core.taxonomy import Taxonomy
from surgest.features.wording import Wording
from surgest.outcomes.kinds.registry import Outcome
from surgest.outcomes.studies.results import ConcordanceResult
from surgest.rendering.canvas import GREY, INK, Drawn, as_image
from surgest.rendering.pages import Page
from surgest.rendering.tables import stacked

# By the start of a feature's name. The page has one row for each gesture; the CSV has every feature.
BY_GESTURE = {"dur_sum": "Total time", "freq": "Share of gestures", "dur_mean": "Average length", "avg_run": "Repeats"}
WHOLE_CASE = ("span_s", "n_gestures", "gesture_rate", "duration_mean", "entropy", "transition_entropy")


def concordance_page(
    result: ConcordanceResult,
    agreement: pd.DataFrame,
    both: Mapping[str, pd.DataFrame],
    outcomes: Mapping[str, Outcome],
    taxonomy: Taxonomy,
) -> Page:
    """Return the page. `agreement` is by feature, and `both` has each compared outcome's scans side by side."""
    wording = Wording(taxonomy)
    values = {
        "result": result,
        "answer": concordance_answer(result, outcomes),
        "simulated": result.simulated,
        "taxonomy": taxonomy,
        "wording": wording,
        "agreement": agreement.to_dict("index"),
        "by_gesture": BY_GESTURE,
        "whole_case": WHOLE_CASE,
        "outcomes": outcomes,
        "scatters": {name: _effect_sizes(scans) for name, scans in both.items()},
        "shared": {name: scans[scans["shared_top"]].to_dict("index") for name, scans in both.items()},
    }
    tables = {
        "features": agreement.assign(meaning=agreement.index.map(wording.phrase)).reset_index(),
        "associations": stacked(({"outcome": name}, scans.reset_index()) for name, scans in both.items()),
    }
    return Page("analyses/concordance/page.html", values, tables)


@as_image
def _effect_sizes(both: pd.DataFrame) -> Drawn:
    figure = Figure(figsize=(4.8, 4.2))
    axes, x, y = figure.subplots(), both["d_annotated"], both["d_predicted"]
    # Thousands of dots would make a large file of little use.
    axes.scatter(x, y, 6, GREY, alpha=0.6, linewidths=0, rasterized=len(x) > 500)
    limits = pd.concat([x, y]).agg(["min", "max"])
    axes.plot(limits, limits, ":", color=GREY)
    shared = both[both["shared_top"]]
    axes.scatter(shared["d_annotated"], shared["d_predicted"], 16, INK, label="In both top lists")
    axes.set(xlabel="Cohen's d from annotated timelines", ylabel="Cohen's d from predicted timelines")
    axes.set(xlim=without_extremes(axes.get_xlim()), ylim=without_extremes(axes.get_ylim()))
    note_extremes(axes, both[["d_annotated", "d_predicted"]].abs().max(axis=1).to_numpy())
    axes.legend(frameon=False)
    return figure, both[["d_annotated", "d_predicted", "shared_top"]].reset_index()
