"""Compare predicted with annotated timelines, on the cases that have both."""

from dataclasses import replace
from typing import Any

import pandas as pd

from surgest.outcomes.associations import associations
from surgest.outcomes.concordance import compare_associations, compare_performance, feature_agreement
from surgest.outcomes.cross_validation import cross_validate, obstacle
from surgest.outcomes.measures import clusters_of
from surgest.outcomes.study_data import MIN_CASES, StudyData
from surgest.reports.concordance_report import OutcomeConcordance, concordance_report
from surgest.workspace.paths import Workspace
from surgest.workspace.study_data import feature_tables, rows_of, studied_cases, studies

# So few more training cases are no advantage worth another study.
MAX_EXTRA_SHARE = 0.05


def run(workspace: Workspace) -> None:
    params, tables = workspace.params, feature_tables(workspace)
    # A corrected timeline agrees with a predicted one by its making.
    cases = studied_cases(workspace).query("not model_labelled")
    shared = cases.index.intersection(tables["predicted"].index).intersection(tables["annotated"].index)
    facts: dict[str, Any] = {"cases": len(shared), "simulated": bool(cases["simulated"].any())}
    agreement, outcomes = pd.DataFrame(), {}
    if len(shared) < MIN_CASES:
        facts["skipped"] = (
            f"{len(shared)} cases have both a predicted and an annotated timeline, and it takes {MIN_CASES}"
        )
    else:
        predicted, annotated = tables["predicted"].loc[shared], tables["annotated"].loc[shared]
        agreement = feature_agreement(predicted, annotated, clusters_of(cases.loc[shared]), params.seed)
        found = {(data.name, source): data.subset(data.cases.index.isin(shared)) for source, data in studies(workspace)}
        outcomes = {
            name: _compare(workspace, found[name, "predicted"], found[name, "annotated"]) for name in params.outcomes
        }
    concordance_report(agreement, outcomes, params.taxonomy, facts).write(workspace.reports, "concordance")


def _compare(workspace: Workspace, predicted: StudyData, annotated: StudyData) -> OutcomeConcordance:
    if reason := predicted.obstacle():
        return OutcomeConcordance(predicted.outcome, {"skipped": reason}, pd.DataFrame())
    figures, both = compare_associations(associations(predicted), associations(annotated))
    settings = workspace.params.outcome_model
    if settings.train and not obstacle(predicted, settings, workspace.params.seed):
        stored = pd.read_parquet(workspace.outcome_predictions)
        one = _predictions(workspace, predicted, rows_of(stored, predicted.name, "predicted"))
        other = _predictions(workspace, annotated, rows_of(stored, annotated.name, "annotated"))
        figures["performance"] = compare_performance(one, other, predicted.outcome, workspace.params.seed)
    return OutcomeConcordance(predicted.outcome, {"cases": len(predicted.cases), **figures}, both)


def _predictions(workspace: Workspace, shared: StudyData, stored: pd.DataFrame) -> pd.DataFrame:
    """A study of more cases is made anew on the shared ones, or its size would count as its timelines' merit."""
    if 0 < len(stored) <= (1 + MAX_EXTRA_SHARE) * len(shared.cases):
        return stored.loc[shared.cases.index]
    gestures_only = replace(shared, covariates=shared.covariates[[]], length=None)
    return cross_validate(gestures_only, workspace.params.outcome_model, workspace.params.seed).predictions
