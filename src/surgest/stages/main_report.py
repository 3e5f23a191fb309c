"""Write reports/index.html, and the report of the style model."""

from functools import partial

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.cohort.recordings import recording_of
from surgest.experiments.audit_stamp import AUDITS, mark_outdated_audits
from surgest.ops.dvc import raw_data_version
from surgest.recognition.registry import PHASES, judge_of
from surgest.reports.cohort_page import CohortResults, cohort_page
from surgest.reports.pages import render
from surgest.reports.style_report import style_report
from surgest.storage.files import read_json
from surgest.workspace.paths import Workspace, table_for
from surgest.workspace.predictions import load_probabilities, load_timelines, out_of_distribution
from surgest.workspace.study_timelines import study_timelines


def run(workspace: Workspace) -> None:
    params = workspace.params
    recognition = read_json(workspace.recognition_metrics)
    shown = params.recogniser if params.recogniser in recognition else next(iter(recognition), params.recogniser)
    results = CohortResults(
        taxonomy=params.taxonomy,
        split_by=params.split.by,
        notes=read_json(workspace.cohort_notes) + study_timelines(workspace).notes + _unjudged(workspace),
        cases=pd.read_parquet(workspace.cases).set_index("case_id"),
        video_parts={
            video.case_id: [part.info for part in recording_of(video.parts, workspace.raw).parts]
            for video in pd.read_parquet(workspace.videos).itertuples()
        },
        annotated=timelines_from_table(pd.read_parquet(workspace.annotations)),
        profile=getattr(params.section(shown), "profile", None),
        recogniser=shown,
        reads=sorted({each.source for each in params.method(shown).inputs}, reverse=True),
        makes_timelines=shown == params.recogniser,
        recognisers_are_off=not params.recognisers,
        predicted=load_timelines(workspace.timelines(shown)),
        probabilities_of=partial(load_probabilities, workspace.probabilities(shown)),
        unfamiliar=out_of_distribution(workspace),
        keep_unfamiliar=params.outcome_model.keep_unfamiliar,
        case_scores=pd.read_parquet(workspace.case_scores(shown)) if recognition else pd.DataFrame(),
        roc_curves=pd.read_parquet(workspace.roc_curves(shown)) if recognition else pd.DataFrame(),
        recognition=recognition,
        style=read_json(workspace.style_metrics),
        live=read_json(workspace.live_metrics),
        raters=read_json(workspace.rater_agreement),
        paper_protocol=read_json(workspace.paper_protocol_metrics),
        outcomes=params.outcomes,
        outcome_values=pd.read_parquet(workspace.outcomes),
        outcome_metrics=read_json(workspace.outcome_metrics),
        cards=sorted(page.stem for page in workspace.cards.glob("*.html")),
        has_phase_model=workspace.has_model(PHASES),
        data_version=raw_data_version(workspace),
    )
    workspace.report.write_text(cohort_page(results), encoding="utf-8")
    _write_style_report(workspace)
    # The index links to these, and `make audit` replaces them.
    for name in AUDITS:
        if not (page := workspace.reports / f"{name}.html").exists():
            page.write_text(render("not_run.html", name=name, here=page.name, simulated=False), encoding="utf-8")
    if not workspace.pipeline_names("stage validation"):
        page = workspace.reports / "validation.html"
        page.write_text(render("needs_upgrade.html", here=page.name, simulated=False), encoding="utf-8")
    mark_outdated_audits(workspace)


def _unjudged(workspace: Workspace) -> list[str]:
    params, judge = workspace.params, judge_of(workspace.params.recogniser)
    note = (
        f"No video is checked for being unlike the annotated ones, since that takes the {judge}, which is turned off."
    )
    return [note] if params.trains(params.recogniser) and not params.trains(judge) else []


def _write_style_report(workspace: Workspace) -> None:
    params, metrics = workspace.params, read_json(workspace.style_metrics)
    shares, places = (
        pd.DataFrame() if "skipped" in metrics else pd.read_parquet(table_for(workspace.style_results, name))
        for name in ("gesture_shares", "surgeon_map")
    )
    style_report(metrics, shares, places, params.taxonomy, params.split.style_by).write(workspace.reports, "style")
