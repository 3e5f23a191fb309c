"""Writing the cases of a target beside the gestures. It has its own annotated cases, and so its own folds."""

import shutil
from collections.abc import Mapping
from typing import Any

import pandas as pd

from surgest.annotations.window import parse_window
from surgest.core.grid import UNLABELLED, window_samples
from surgest.core.timeline import Origin
from surgest.recognition.targets import Labelling, Target
from surgest.workspace.paths import Workspace, mark_folder
from surgest.workspace.tables.folds import deal_folds, write_folds


def clear_target_cases(workspace: Workspace, target: str) -> None:
    """Leave a target with no cases. Its folds stay, in case it is turned on again."""
    tables = workspace.tables(target)
    shutil.rmtree(tables.cases.parent, ignore_errors=True)
    mark_folder(tables.cases.parent)
    mark_folder(tables.folds.parent)


def store_target_cases(
    workspace: Workspace,
    target: Target[Labelling],
    cases: pd.DataFrame,
    recordings: pd.DataFrame,
    annotations: Mapping[str, Labelling],
    origins: Mapping[str, Origin],
) -> None:
    """Write a target's tables, given a checked cohort's cases, and recordings as `with_sensors` gives them."""

    def labels_a_sample(recording: Any) -> bool:
        samples = window_samples(parse_window(recording.window), recording.duration_s, target.rate_hz)
        return bool((target.on_grid(annotations[recording.case_id], samples).labels != UNLABELLED).any())

    given = recordings[recordings["case_id"].isin(annotations)].itertuples()
    labelled = {each.case_id: annotations[each.case_id] for each in given if labels_a_sample(each)}
    ids, by_id = cases["case_id"], recordings.set_index("case_id")
    origin = ids.map(lambda case_id: origins[case_id] if case_id in labelled else "").astype("str")
    cases = cases.assign(
        window=ids.map(by_id["window"]).fillna("").astype("str"),
        has_video=ids.isin(by_id.index[by_id["has_video"]]),
        is_recorded=ids.isin(by_id.index),
        annotated=ids.isin(labelled),
        origin=origin,
        model_labelled=origin.isin(["corrected", "model"]),
    )
    tables, flags = workspace.tables(target.name), ["annotated", "holdout"]
    write_folds(workspace, deal_folds(workspace, cases, target.name), target.name)
    recordings.drop(columns=flags, errors="ignore").merge(cases[["case_id", *flags]]).to_parquet(tables.videos)
    target.to_table(labelled).to_parquet(tables.annotations)
