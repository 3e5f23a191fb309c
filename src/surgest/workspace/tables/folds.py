"""Dealing a workspace's cases to folds that stay put, and the tables of both."""

from typing import NamedTuple

import pandas as pd

from surgest.cohort.checks import WORKING_COLUMNS
from surgest.cohort.splits import assign_folds, can_train, fold_splits, splits_to_table, with_groups
from surgest.cohort.surgeons import check_shared_operations
from surgest.core.errors import InputError
from surgest.core.names import folded
from surgest.recognition.registry import GESTURES
from surgest.storage.files import atomic_write
from surgest.workspace.paths import Workspace

FORMAT_VERSION = 1


class Folds(NamedTuple):
    # The cases, with their groups and `fold`.
    cases: pd.DataFrame
    splits: pd.DataFrame
    # Each unit's fold in the run before.
    earlier: dict[str, int]


def deal_folds(workspace: Workspace, cases: pd.DataFrame, target: str = GESTURES) -> Folds:
    params, earlier, cases = workspace.params, _earlier_folds(workspace, target), with_groups(cases)
    if folded(params.split.by) == "surgeon":
        for used in (~cases["holdout"], can_train(cases)):
            check_shared_operations(cases[used])
    cases["fold"] = assign_folds(cases, params.split, earlier)
    splits = splits_to_table(fold_splits(cases, params.split, params.seed))
    if len(splits) and cases["model_labelled"][cases["case_id"].isin(splits["case_id"])].all():
        raise InputError(
            "every annotated video began as a model's timeline, so no recogniser can be scored; annotate some from "
            "scratch, or put no in a column `model_labelled` where that was done"
        )
    return Folds(cases, splits, earlier)


def write_folds(workspace: Workspace, dealt: Folds, target: str = GESTURES) -> None:
    (cases, splits, _), tables = dealt, workspace.tables(target)
    cases.drop(columns=WORKING_COLUMNS).to_parquet(tables.cases)
    splits.merge(cases[["case_id", "site", "operation", "cluster", "simulated", "model_labelled"]]).to_parquet(
        tables.splits
    )
    folds = cases[["unit", "fold"]].drop_duplicates().sort_values("unit", ignore_index=True)
    with atomic_write(tables.folds) as partial:
        folds.assign(scheme=_scheme(workspace), format_version=FORMAT_VERSION).to_parquet(partial)


def _scheme(workspace: Workspace) -> str:
    return f"{workspace.params.split.by}/{workspace.params.split.folds}"


def _earlier_folds(workspace: Workspace, target: str) -> dict[str, int]:
    """Return each unit's fold in the last run, or nothing if the way of splitting has changed since."""
    if not (path := workspace.tables(target).folds).exists():
        return {}
    folds = pd.read_parquet(path)
    return folds[folds["scheme"] == _scheme(workspace)].set_index("unit")["fold"].to_dict()
