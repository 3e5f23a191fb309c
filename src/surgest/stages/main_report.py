"""Write reports/index.html, and the report of the style model."""

from functools import partial
from pathlib import Path

import pandas as pd

from surgest.analyses.first_page import CohortResults, cohort_page
from surgest.annotations.timeline_csv import timelines_from_table
from surgest.cohort.recordings import recording_of
from surgest.experiments.audit_stamp import AUDITS, current_audit, mark_outdated_audits
from surgest.ops.dvc.files import raw_data_version
from surgest.recognition.registry import PHASES, detector_of
from surgest.rendering.answer import Answer, Metrics
from surgest.rendering.pages import render
from surgest.reports.answers.overview import QUESTIONS, overview, unanswered_audit
from surgest.reports.style_report import style_report
from surgest.storage.files import read_json
from surgest.workspace.paths import Workspace, table_for
from surgest.workspace.tables.predictions import load_probabilities, load_timelines, out_of_distribution
from surgest.workspace.tables.study_timelines import study_timelines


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
        live=read_json(workspace.live_metrics),
        raters=read_json(workspace.rater_agreement),
        paper_protocol=read_json(workspace.paper_protocol_metrics),
        outcome_values=pd.read_parquet(workspace.outcomes),
        cards=sorted(page.stem for page in workspace.cards.glob("*.html")),
        overview=overview(_results(workspace), params.outcomes),
        data_version=raw_data_version(workspace),
    )
    workspace.report.write_text(cohort_page(results), encoding="utf-8")
    _write_style_report(workspace)
    # The index links to these, and `make audit` replaces them.
    for name in AUDITS:
        if not (page := workspace.reports / f"{name}.html").exists():
            _write_placeholder(page, unanswered_audit(name, has_run=False))
    mark_outdated_audits(workspace)


def _results(workspace: Workspace) -> dict[str, Metrics | Answer]:
    files = {"outcomes": workspace.outcome_metrics, "style": workspace.style_metrics}
    files |= {name: workspace.metrics(name) for name in ("associations", "concordance")}
    files |= {"validation": workspace.reports / "validation/metrics.json"}
    files |= {"phases": workspace.phase_metrics} if workspace.has_model(PHASES) else {}
    results: dict[str, Metrics | Answer] = {name: read_json(path) for name, path in files.items()}
    for name in AUDITS:
        results[name] = current_audit(workspace, name) or unanswered_audit(name, workspace.metrics(name).exists())
    return results


def _write_placeholder(page: Path, answer: Answer) -> None:
    text = render("placeholder.html", question=QUESTIONS[page.stem], answer=answer, here=page.name, simulated=False)
    page.write_text(text, encoding="utf-8")


def _unjudged(workspace: Workspace) -> list[str]:
    params, judge = workspace.params, detector_of(workspace.params.recogniser)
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
