"""Try every model with each site left out, and compare the sites. `make audit-sites` runs this."""

from dataclasses import replace
from typing import Any

import pandas as pd

from surgest.analyses.sites.performance import MIN_CASES, elsewhere, outcome_by_site, recogniser_by_site
from surgest.analyses.sites.shift import absent_labels, feature_shift, label_shift, label_use, time_shares
from surgest.cohort.splits import split_off
from surgest.core.wording import counted
from surgest.disclosure.metrics import controlled_sites
from surgest.experiments.audit_stamp import audit_stamp, write_audit
from surgest.experiments.kinds.recogniser import RecogniserKind
from surgest.experiments.trials import case_scores
from surgest.outcomes.settings import Source
from surgest.recognition.evaluation import MEASURES
from surgest.reports.site_report import site_report
from surgest.workspace.params import TURNED_OFF
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.labels import trainable, training_table
from surgest.workspace.tables.study_data import (
    feature_tables,
    main_studies,
    rows_of,
    studied_cases,
    unreliable_features,
)
from surgest.workspace.tables.study_timelines import study_timelines


def run(workspace: Workspace) -> None:
    params, cases = workspace.params, studied_cases(workspace)
    metrics: dict[str, Any] = {"simulated": bool(cases["simulated"].any()), **audit_stamp(workspace, "sites")}
    tables: dict[str, pd.DataFrame] = {}
    metrics["of_one_site"] = {
        "recognisers": params.recognisers if training_table(workspace)["site"].nunique() == 1 else [],
        "outcomes": [data.name for _, data, _ in main_studies(workspace) if data.cases["site"].nunique() == 1],
    }
    if cases["site"].nunique() < 2:
        metrics["skipped"] = "the cohort has one site"
    else:
        studies = [each for each in main_studies(workspace) if each[1].cases["site"].nunique() > 1]
        metrics["recognisers"] = _recognisers(workspace, cases)
        repeated = pd.read_parquet(workspace.outcome_repeats)
        metrics["outcomes"] = {
            data.name: outcome_by_site(
                data, rows_of(repeated, data.name, source), params.outcome_model, params.audit_sites, params.seed
            )
            for source, data, _ in studies
        }
        metrics["outcome_timelines"] = {data.name: source for source, data, _ in studies}
        shift, tables = _shift(workspace, cases)
        metrics |= shift
        metrics["notes"] = _notes(workspace, cases, metrics)
    report = site_report(metrics, tables, params.taxonomy, params.outcomes, params.audit_sites)
    assert report.metrics
    committed = controlled_sites(report.metrics, [data for _, data, _ in main_studies(workspace)])
    write_audit(workspace, "sites", replace(report, metrics=committed))


def _recognisers(workspace: Workspace, cases: pd.DataFrame) -> dict[str, Any]:
    kinds = [RecogniserKind(workspace, name) for name in trainable(workspace, workspace.params.recognisers)]
    return {kind.name: own for kind in kinds if (own := _recogniser(kind, cases.loc[kind.data.table.index]))}


def _recogniser(kind: RecogniserKind, cases: pd.DataFrame) -> dict[str, Any]:
    params, scored = kind.workspace.params, cases[~cases["model_labelled"]]
    splits = [
        split_off(0, own.reset_index(), cases[elsewhere(cases, site)].reset_index(), params.split, params.seed)
        for site, own in scored.groupby("site")
        if len(own) >= MIN_CASES and elsewhere(cases, site).any()
    ]
    if not splits:
        return {}
    by_site = case_scores([(kind, split, params.seed) for split in splits], f"Leaving sites out, {kind.name}")
    left_out, pooled = pd.concat(by_site)[list(MEASURES)], pd.read_parquet(kind.workspace.case_scores(kind.name))
    figures = recogniser_by_site(scored, pooled, left_out, params.audit_sites, params.seed)
    for site, own in figures.items():
        own["training_cases_without"] = int(elsewhere(cases, site).sum())
    return figures


def _shift(workspace: Workspace, cases: pd.DataFrame) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """From the annotated timelines, which show how sites label; or the predicted, if these cover more sites."""
    params, features = workspace.params, feature_tables(workspace)
    covered: dict[Source, pd.DataFrame] = {
        source: cases.loc[features[source].index].groupby("site").filter(lambda own: len(own) >= MIN_CASES)
        for source in ("annotated", "predicted")
    }
    source = max(covered, key=lambda source: covered[source]["site"].nunique())
    cases = covered[source]
    if cases["site"].nunique() < 2:
        return {"label_shift": {}, "feature_shift": {}}, {}
    timelines = study_timelines(workspace).by_source[source]
    shares = time_shares({case_id: timelines[case_id] for case_id in cases.index}, params.taxonomy.gestures)
    use, shift = label_use(shares, cases), feature_shift(features[source].loc[cases.index], cases, params.audit_sites)
    unreliable = unreliable_features(studied_cases(workspace), features) if source == "predicted" else ()
    shift["unreliable"] = shift["feature"].isin(unreliable)
    counts = shift.groupby("site").agg(tested=("p", "count"), shifted=("shifted", "sum"))
    counts = counts.reindex(sorted(cases["site"].unique()), fill_value=0)
    figures = {
        "shift_timelines": source,
        "label_shift": label_shift(shares, cases, params.audit_sites, params.seed),
        "feature_shift": counts.assign(flagged=counts["shifted"] > 0).to_dict("index"),
        "absent_labels": absent_labels(use),
    }
    return figures, {"labels": use, "features": shift}


def _notes(workspace: Workspace, cases: pd.DataFrame, metrics: dict[str, Any]) -> list[str]:
    untried = [name for name in workspace.params.outcomes if name not in metrics["outcomes"]]
    unshifted = sorted(set(cases["site"]) - set(metrics["label_shift"]))
    left_out = cases["model_labelled"].sum()
    no_recogniser = "that needs annotated videos from two sites" if workspace.params.recognisers else TURNED_OFF
    no_study = "that needs a study with cases from two sites" if workspace.params.outcome_model.train else TURNED_OFF
    notes = {
        f"No recogniser is audited: {no_recogniser}.": not metrics["recognisers"],
        f"No model of {', '.join(untried)} is audited: {no_study}.": untried,
        f"{counted(len(unshifted), 'site has', 'sites have')} too few timelines to compare labels.": unshifted,
        f"A site's own labels leave out {counted(left_out, 'annotation')} that began as a model's timeline.": left_out,
        "Some cases name no surgeon, and each counts as its own. Intervals and p-values then run too narrow, and a "
        "site cannot be told from its surgeons.": (cases["surgeon"] == "").any(),
    }
    return [note for note, applies in notes.items() if applies] + study_timelines(workspace).notes
