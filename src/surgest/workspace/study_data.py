"""Reading the data of the outcome studies, and their stored predictions."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from typing import get_args

import pandas as pd

from surgest.core.errors import InputError
from surgest.core.visit_names import other_visits
from surgest.core.wording import listed
from surgest.outcomes.dataset.follow_up import with_visits
from surgest.outcomes.dataset.study_data import MIN_CASES, Landmark, StudyData, codes
from surgest.outcomes.kinds.registry import kind_of
from surgest.outcomes.settings import Source
from surgest.outcomes.studies.feature_agreement import feature_agreement
from surgest.outcomes.trained.model import OutcomeModel
from surgest.workspace.paths import Workspace, table_for
from surgest.workspace.starting_outcome_model import starting_outcome_model
from surgest.workspace.tables.predictions import out_of_distribution
from surgest.workspace.tables.received_timelines import unfamiliar_received


def studied_cases(workspace: Workspace) -> pd.DataFrame:
    return pd.read_parquet(workspace.cases).set_index("case_id").query("not holdout")


def left_out_as_unfamiliar(workspace: Workspace) -> dict[Source, list[str]]:
    unfamiliar = [*out_of_distribution(workspace), *unfamiliar_received(workspace)]
    return {"predicted": [] if workspace.params.outcome_model.keep_unfamiliar else unfamiliar, "annotated": []}


def feature_tables(workspace: Workspace) -> dict[Source, pd.DataFrame]:
    """Return the features of the cases that may be studied, with the source that params.yaml prefers first."""
    settings, cases = workspace.params.outcome_model, studied_cases(workspace).index
    left_out, tables = left_out_as_unfamiliar(workspace), {}
    for source in sorted(get_args(Source), key=lambda source: source != settings.timelines):
        table = pd.read_parquet(table_for(workspace.features, source))
        tables[source] = table[table.index.isin(cases.difference(left_out[source]))]
    return tables


def agreement_of(cases: pd.DataFrame, tables: Mapping[Source, pd.DataFrame]) -> tuple[pd.Index, pd.DataFrame]:
    """Return the cases that have both timelines and, if they are enough, each feature's concordance."""
    shared = cases.index.intersection(tables["predicted"].index).intersection(tables["annotated"].index)
    if len(shared) < MIN_CASES:
        return shared, pd.DataFrame()
    predicted, annotated = tables["predicted"].loc[shared], tables["annotated"].loc[shared]
    return shared, feature_agreement(predicted, annotated, codes(cases["cluster"][shared]))


def unreliable_features(cases: pd.DataFrame, tables: Mapping[Source, pd.DataFrame]) -> frozenset[str]:
    grades = agreement_of(cases, tables)[1].get("grade", pd.Series())
    return frozenset(grades.index[grades == "poor"])


def studies(workspace: Workspace) -> list[tuple[Source, StudyData]]:
    """Return a study for each outcome and each source with timelines. None mixes annotated and predicted rows."""
    cases, tables = studied_cases(workspace), feature_tables(workspace)
    unreliable = {"predicted": unreliable_features(cases, tables), "annotated": frozenset[str]()}
    tables = {source: table for source, table in tables.items() if len(table)} or tables
    values, covariates = pd.read_parquet(workspace.outcomes), pd.read_parquet(workspace.covariates)
    unfamiliar, dictionary = left_out_as_unfamiliar(workspace), workspace.dictionary
    every = []
    for (name, outcome), (source, features) in product(workspace.params.outcomes.items(), tables.items()):
        gather = partial(
            StudyData.of,
            outcome=outcome,
            cases=cases,
            features=features,
            covariates=covariates,
            length="span_s",
            unreliable=unreliable[source],
            unfamiliar=unfamiliar[source],
            landmark=_landmark(workspace, source, name, values),
            dictionary=dictionary,
        )
        subject, others = "gestures" if "n_gestures" in features else "features", _at_other_visits(workspace, name)
        every.append((source, replace(with_visits(gather, values, name), subject=subject, other_visits=others)))
    start = starting_outcome_model(workspace)
    return [(source, _recalibrating(data, start, covariates)) for source, data in every] if start else every


def _at_other_visits(workspace: Workspace, name: str) -> tuple[str, ...]:
    """Return the outcomes whose columns are plainly the same measure as that of this one, at another visit."""
    columns = {other: kind_of(outcome).column(other) for other, outcome in workspace.params.outcomes.items()}
    alike = other_visits(columns[name], columns.values())
    return tuple(other for other, column in columns.items() if column in alike)


def _landmark(workspace: Workspace, source: Source, name: str, values: pd.DataFrame) -> Landmark | None:
    """Return the landmark of a study of the outcome `name`. If that is another's event, the other says when it came."""
    if not (first_s := workspace.params.features.first_s):
        return None
    landmark = Landmark(first_s, pd.read_parquet(table_for(workspace.features, f"{source}_lengths"))["span_s"])
    for other, outcome in workspace.params.outcomes.items():
        if name in kind_of(outcome).further_columns:
            early = landmark.ended_before(values[other], landmark.settled(values[other], outcome))
            landmark = landmark._replace(decided=early)
    return landmark


def _recalibrating(data: StudyData, start: OutcomeModel, covariates: pd.DataFrame) -> StudyData:
    """Return the study that recalibrates `start`, with the covariates coded as in that model's cohort."""
    coded = start.config.outcomes[data.name].covariates
    for name, levels in coded.items():
        if bool(levels) == pd.api.types.is_numeric_dtype(covariates[name]) or (
            levels and not covariates[name].dropna().isin(levels).all()
        ):
            raise InputError(f"the model to recalibrate takes {name} as {listed(levels) or 'a number'}; describe it so")
    clinical = data.clinical.assign(**{name: covariates[name] for name in coded})
    return replace(data, start=start.predictors[data.name], clinical=clinical, levels={**data.levels, **coded})


def rows_of(stored: pd.DataFrame, name: str, source: str) -> pd.DataFrame:
    """Return one study's part of the stored predictions, repeats or reasons. It is empty if that was skipped."""
    if stored.columns.empty:
        return stored
    of_study = (stored["outcome"] == name) & (stored["timelines"] == source)
    return stored[of_study].drop(columns=["outcome", "timelines"]).set_index("case_id")


def main_studies(workspace: Workspace) -> list[tuple[Source, StudyData, pd.DataFrame]]:
    """Return for each outcome that has a model the study behind it, and its out-of-fold predictions."""
    stored = pd.read_parquet(workspace.outcome_predictions)
    by_outcome: dict[str, tuple[Source, StudyData, pd.DataFrame]] = {}
    for source, data in studies(workspace):
        if len(predictions := rows_of(stored, data.name, source)):
            by_outcome.setdefault(data.name, (source, data, predictions))
    return list(by_outcome.values())
