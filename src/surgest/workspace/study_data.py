"""Reading the data of the outcome studies, and their stored predictions."""

from typing import get_args

import pandas as pd

from surgest.outcomes.settings import Source
from surgest.outcomes.study_data import StudyData
from surgest.workspace.paths import Workspace, table_for
from surgest.workspace.predictions import out_of_distribution


def studied_cases(workspace: Workspace) -> pd.DataFrame:
    return pd.read_parquet(workspace.cases).set_index("case_id").query("not holdout")


def feature_tables(workspace: Workspace) -> dict[Source, pd.DataFrame]:
    """Of the cases that may be studied, with the source that params.yaml prefers first."""
    settings, cases = workspace.params.outcome_model, studied_cases(workspace).index
    left_out = {"predicted": [] if settings.keep_unfamiliar else out_of_distribution(workspace), "annotated": []}
    tables = {}
    for source in sorted(get_args(Source), key=lambda source: source != settings.timelines):
        table = pd.read_parquet(table_for(workspace.features, source))
        tables[source] = table[table.index.isin(cases.difference(left_out[source]))]
    return tables


def studies(workspace: Workspace) -> list[tuple[Source, StudyData]]:
    """One for each outcome and each source with timelines: a study never mixes annotated and predicted rows."""
    cases, tables = studied_cases(workspace), feature_tables(workspace)
    tables = {source: table for source, table in tables.items() if len(table)} or tables
    values, covariates = pd.read_parquet(workspace.outcomes), pd.read_parquet(workspace.covariates)
    return [
        (source, StudyData.of(values[name], outcome, cases, features, covariates, "span_s"))
        for name, outcome in workspace.params.outcomes.items()
        for source, features in tables.items()
    ]


def rows_of(stored: pd.DataFrame, name: str, source: str) -> pd.DataFrame:
    """One study's part of the stored predictions or reasons; empty if it was skipped."""
    if stored.columns.empty:
        return stored
    own = (stored["outcome"] == name) & (stored["timelines"] == source)
    return stored[own].drop(columns=["outcome", "timelines"]).set_index("case_id")


def main_studies(workspace: Workspace) -> list[tuple[Source, StudyData, pd.DataFrame]]:
    """For each outcome that has a model, the study behind it and its out-of-fold predictions."""
    stored = pd.read_parquet(workspace.outcome_predictions)
    found: dict[str, tuple[Source, StudyData, pd.DataFrame]] = {}
    for source, data in studies(workspace):
        if len(predictions := rows_of(stored, data.name, source)):
            found.setdefault(data.name, (source, data, predictions))
    return list(found.values())
