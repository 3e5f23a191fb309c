"""Compare predicted with annotated timelines, on the cases that have both."""

from dataclasses import replace

import pandas as pd

from surgest.outcomes.cross_validation.outer_loop import cross_validate, obstacle
from surgest.outcomes.dataset.study_data import MIN_CASES, StudyData
from surgest.outcomes.effects.associations import associations
from surgest.outcomes.studies.concordance import compare_associations, compare_performance
from surgest.outcomes.studies.results import ConcordanceResult, Grades, OutcomeConcordance, SkippedConcordance
from surgest.stats.results import Skipped
from surgest.workspace.paths import Workspace
from surgest.workspace.study_data import agreement_of, feature_tables, rows_of, studied_cases, studies

# So few more training cases are no advantage worth another study.
MAX_EXTRA_SHARE = 0.05


def study_concordance(
    workspace: Workspace,
) -> tuple[ConcordanceResult | SkippedConcordance, pd.DataFrame, dict[str, pd.DataFrame]]:
    """Return the result, each feature's agreement, and each compared outcome's two scans side by side."""
    params, cases = workspace.params, studied_cases(workspace)
    shared, agreement = agreement_of(cases, feature_tables(workspace))
    simulated, both = bool(cases["simulated"].any()), dict[str, pd.DataFrame]()
    outcomes: dict[str, OutcomeConcordance | Skipped] = {}
    if len(shared) < MIN_CASES:
        reason = f"{len(shared)} cases have both a predicted and an annotated timeline, and it takes {MIN_CASES}"
        return SkippedConcordance(cases=len(shared), simulated=simulated, reason=reason), agreement, both
    subsets = {(data.name, source): data.subset(data.cases.index.isin(shared)) for source, data in studies(workspace)}
    for name in params.outcomes:
        if cause := subsets[name, "predicted"].obstacle():
            outcomes[name] = Skipped(reason=cause)
        else:
            outcomes[name], both[name] = _compare(workspace, subsets[name, "predicted"], subsets[name, "annotated"])
    grades = Grades(**agreement["grade"].value_counts())
    result = ConcordanceResult(cases=len(shared), simulated=simulated, features=grades, outcomes=outcomes)
    return result, agreement, both


def _compare(
    workspace: Workspace, predicted: StudyData, annotated: StudyData
) -> tuple[OutcomeConcordance, pd.DataFrame]:
    settings, performance = workspace.params.outcome_model, None
    if settings.train and not any(obstacle(data, settings, workspace.params.seed) for data in (predicted, annotated)):
        stored = pd.read_parquet(workspace.outcome_repeats)
        one = _predictions(workspace, predicted, rows_of(stored, predicted.name, "predicted"))
        other = _predictions(workspace, annotated, rows_of(stored, annotated.name, "annotated"))
        performance = compare_performance(predicted, one, other)
    return compare_associations(associations(predicted), associations(annotated), len(predicted.cases), performance)


def _predictions(workspace: Workspace, shared: StudyData, stored: pd.DataFrame) -> pd.DataFrame:
    """Return a study's predictions of the shared cases. A larger study is made anew, or its size would count."""
    if 0 < stored.index.nunique() <= (1 + MAX_EXTRA_SHARE) * len(shared.cases):
        return stored[stored.index.isin(shared.cases.index)]
    settings = workspace.params.outcome_model
    without_baselines = replace(shared, levels=shared.levels if settings.use_covariates else {}, length=None)
    return cross_validate(without_baselines, settings, workspace.params.seed).repeated
