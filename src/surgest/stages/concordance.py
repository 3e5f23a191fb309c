"""Compare predicted with annotated timelines, on the cases that have both."""

from dataclasses import replace
from typing import Any

import pandas as pd

from surgest.analyses.concordance.page import OutcomeConcordance, concordance_report
from surgest.outcomes.cross_validation.outer_loop import cross_validate, obstacle
from surgest.outcomes.dataset.study_data import MIN_CASES, StudyData
from surgest.outcomes.effects.associations import associations
from surgest.outcomes.studies.concordance import compare_associations, compare_performance
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.study_data import agreement_of, feature_tables, rows_of, studied_cases, studies

# So few more training cases are no advantage worth another study.
MAX_EXTRA_SHARE = 0.05


def run(workspace: Workspace) -> None:
    params, cases = workspace.params, studied_cases(workspace)
    shared, agreement = agreement_of(cases, feature_tables(workspace))
    facts: dict[str, Any] = {"cases": len(shared), "simulated": bool(cases["simulated"].any())}
    outcomes = {}
    if len(shared) < MIN_CASES:
        facts["skipped"] = (
            f"{len(shared)} cases have both a predicted and an annotated timeline, and it takes {MIN_CASES}"
        )
    else:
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
    if settings.train and not any(obstacle(each, settings, workspace.params.seed) for each in (predicted, annotated)):
        stored = pd.read_parquet(workspace.outcome_repeats)
        one = _predictions(workspace, predicted, rows_of(stored, predicted.name, "predicted"))
        other = _predictions(workspace, annotated, rows_of(stored, annotated.name, "annotated"))
        figures["performance"] = compare_performance(predicted, one, other)
    return OutcomeConcordance(predicted.outcome, {"cases": len(predicted.cases), **figures}, both)


def _predictions(workspace: Workspace, shared: StudyData, stored: pd.DataFrame) -> pd.DataFrame:
    """A study of more cases is made anew on the shared ones, or its size would count as its timelines' merit."""
    if 0 < stored.index.nunique() <= (1 + MAX_EXTRA_SHARE) * len(shared.cases):
        return stored[stored.index.isin(shared.cases.index)]
    settings = workspace.params.outcome_model
    without_baselines = replace(shared, levels=shared.levels if settings.use_covariates else {}, length=None)
    return cross_validate(without_baselines, settings, workspace.params.seed).repeated
