"""reports/index.html: the cohort, how well gestures are recognised, and how they go with outcomes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from surgest.cohort.surgeons import surgeons_of
from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import Timeline
from surgest.recognition.probabilities import Probabilities
from surgest.rendering import figures
from surgest.rendering.answer import Answer
from surgest.rendering.canvas import gesture_colours, table_address
from surgest.rendering.pages import render
from surgest.rendering.report import flat
from surgest.reports.answers.overview import Entry
from surgest.reports.answers.recognition import recognition_answer
from surgest.video.probe import VideoInfo


@dataclass(frozen=True)
class CohortResults:
    """Tables are indexed by case id, and metrics are as in reports/metrics."""

    taxonomy: Taxonomy
    split_by: str
    notes: list[str]
    cases: pd.DataFrame
    video_parts: Mapping[str, list[VideoInfo]]
    annotated: Mapping[str, Timeline]
    recognisers_are_off: bool
    # The one that is shown in detail. The fields down to `roc_curves` are its own.
    recogniser: str
    profile: str | None
    # Of `video` and `sensors`, those that it reads.
    reads: list[str]
    makes_timelines: bool
    predicted: Mapping[str, Timeline]
    probabilities_of: Callable[[str], Probabilities]
    case_scores: pd.DataFrame
    roc_curves: pd.DataFrame
    unfamiliar: list[str]
    keep_unfamiliar: bool
    recognition: Mapping[str, Any]
    live: Mapping[str, Any]
    raters: Mapping[str, Any]
    paper_protocol: Mapping[str, Any]
    outcome_values: pd.DataFrame
    # The models that have a card.
    cards: list[str]
    # The other pages' answers.
    overview: list[Entry]
    data_version: str | None


def cohort_page(results: CohortResults) -> str:
    sites = [_site(site, cases, results) for site, cases in results.cases.groupby("site")]
    return render(
        "analyses/first_page.html",
        simulated=results.cases["simulated"].any(),
        taxonomy=results.taxonomy,
        split_by=results.split_by,
        profile=results.profile,
        notes=results.notes,
        unfamiliar=results.unfamiliar,
        keep_unfamiliar=results.keep_unfamiliar,
        held_out=results.cases["holdout"].sum(),
        sites=sites,
        sites_csv=table_address(pd.DataFrame(sites).drop(columns=["rates", "sizes"]).rename(columns={"name": "site"})),
        total=_site("All sites", results.cases, results),
        recognition=_recognition(results) if results.recognition else None,
        raters=results.raters if "scores" in results.raters else {},
        skill=results.raters.get("skill"),
        answer=_answer(results),
        overview=results.overview,
        cards=results.cards,
        data_version=results.data_version,
        here="index.html",
    )


def _answer(results: CohortResults) -> Answer:
    if results.recognition:
        metrics, names = results.recognition[results.recogniser], results.taxonomy.labels
        return recognition_answer(metrics, results.live, results.raters, names, results.reads, results.split_by)
    if results.recognisers_are_off:
        return Answer("No recogniser was trained: params.yaml turns them off.")
    return Answer(
        "No recogniser was trained: that needs annotated videos in at least two folds of the split by "
        f"{results.split_by}.",
        next_step="If the cohort has videos, annotate some with `make review`.",
    )


def _site(name: str, cases: pd.DataFrame, results: CohortResults) -> dict[str, Any]:
    parts = [part for case_id in cases.index for part in results.video_parts.get(case_id, ())]
    from_scratch = cases.index[cases["origin"] == "person"]
    return {
        "name": name,
        "cases": len(cases),
        "surgeons": surgeons_of(cases).nunique(),
        "videos": cases["has_video"].sum(),
        "minutes": sum(part.duration_s for part in parts) / 60,
        "rates": sorted({"variable" if part.variable_rate else f"{part.mean_fps:.4g}" for part in parts}),
        "sizes": sorted({f"{part.width}\N{MULTIPLICATION SIGN}{part.height}" for part in parts}),
        "annotated": len(from_scratch),
        "gestures": sum(len(results.annotated[case_id]) for case_id in from_scratch),
        "model_labelled": cases["model_labelled"].sum(),
        "outcomes": results.outcome_values.loc[cases.index].notna().any(axis=1).sum(),
    }


def _recognition(results: CohortResults) -> dict[str, Any]:
    scores = results.case_scores.join(results.cases[["site", "surgeon"]])
    metrics = results.recognition[results.recogniser]
    colours = gesture_colours(list(metrics["class_auc"]))
    ranked = scores["auc"].dropna().sort_values(kind="stable").index
    # Chosen by rank, so that the examples flatter nothing.
    places = {"lowest": 0, "highest": -1, "median": len(ranked) // 2} if len(ranked) else {}
    chosen = {ranked[place]: name for name, place in places.items()}
    examples = [
        {
            "case_id": case_id,
            "rank": name,
            "auc": scores.loc[case_id, "auc"],
            "figure": figures.timelines_over_probabilities(
                {"Annotated": results.annotated[case_id], "Predicted": results.predicted[case_id]},
                results.probabilities_of(case_id),
            ),
        }
        for case_id, name in reversed(chosen.items())
    ]
    return {
        "metrics": metrics,
        "chosen": results.recogniser,
        "makes_timelines": results.makes_timelines,
        "all": results.recognition,
        "live": results.live,
        "paper": results.paper_protocol,
        "reliability": figures.reliability_curve(metrics["reliability"]),
        "colours": colours,
        "roc": figures.gesture_roc_curves(results.roc_curves, colours),
        "by_video": figures.auc_by_video(scores),
        "examples": examples,
        "cases": scores.reset_index().to_dict("records"),
        "cases_csv": table_address(scores.rename_axis("case_id").reset_index()),
        "scores_csv": table_address(
            pd.DataFrame({"recogniser": name, **flat(own)} for name, own in results.recognition.items())
        ),
    }
