"""The report of how far predicted timelines agree with annotated ones."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from surgest.analyses.outcomes.figures import effect_sizes
from surgest.core.taxonomy import Taxonomy
from surgest.features.wording import Wording
from surgest.outcomes.settings import Outcome
from surgest.outcomes.studies.feature_agreement import GRADES
from surgest.rendering.pages import render
from surgest.rendering.report import Report, stacked
from surgest.reports.answers.recognition import concordance_answer

# By the start of a feature's name. The page has one row for each gesture; the CSV has every feature.
BY_GESTURE = {"dur_sum": "Total time", "freq": "Share of gestures", "dur_mean": "Average length", "avg_run": "Repeats"}
WHOLE_CASE = ("span_s", "n_gestures", "gesture_rate", "duration_mean", "entropy", "transition_entropy")


class OutcomeConcordance(NamedTuple):
    outcome: Outcome
    # With just `skipped`, if the sources cannot be compared.
    figures: Mapping[str, Any]
    both: pd.DataFrame


def concordance_report(
    agreement: pd.DataFrame, outcomes: Mapping[str, OutcomeConcordance], taxonomy: Taxonomy, facts: Mapping[str, Any]
) -> Report:
    """`facts` holds `cases`, `simulated`, and `skipped` if there is nothing to compare."""
    if "skipped" in facts:
        return Report(
            render("analyses/concordance/page.html", answer=concordance_answer(facts, {}), **facts), {}, facts
        )
    wording, compared = Wording(taxonomy), {name: each for name, each in outcomes.items() if len(each.both)}
    grades = {grade: int((agreement["grade"] == grade).sum()) for grade in (*GRADES, "unknown")}
    metrics = {**facts, "features": grades, "outcomes": {name: each.figures for name, each in outcomes.items()}}
    kinds = {name: each.outcome for name, each in outcomes.items()}
    page = render(
        "analyses/concordance/page.html",
        **metrics,
        taxonomy=taxonomy,
        wording=wording,
        agreement=agreement.to_dict("index"),
        by_gesture=BY_GESTURE,
        whole_case=WHOLE_CASE,
        kinds=kinds,
        answer=concordance_answer(metrics, kinds),
        scatters={name: effect_sizes(each.both) for name, each in compared.items()},
        shared={name: each.both[each.both["shared_top"]].to_dict("index") for name, each in compared.items()},
    )
    tables = {
        "features": agreement.assign(meaning=agreement.index.map(wording.phrase)).reset_index(),
        "associations": stacked(({"outcome": name}, each.both.reset_index()) for name, each in compared.items()),
    }
    return Report(page, tables, metrics)
