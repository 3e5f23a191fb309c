"""Validate data/raw, and write its tables and folds."""

import logging

import pandas as pd

from surgest.annotations.timeline_csv import timelines_to_table
from surgest.cohort.splits import assign_folds, fold_splits, splits_to_table, style_folds, with_groups
from surgest.cohort.validation import STYLE_COLUMNS
from surgest.core.errors import InputError
from surgest.ops.cohort import checked_cohort
from surgest.storage.files import atomic_write, write_json
from surgest.storage.hashing import hash_paths
from surgest.workspace.digests import digest_of, write_digest
from surgest.workspace.paths import Workspace
from surgest.workspace.received_timelines import store_received

logger = logging.getLogger(__name__)

FOLDS_FORMAT_VERSION = 1
STYLE_CASE_COLUMNS = [
    *("case_id", "site", "surgeon", "task", "window", "holdout", "simulated"),
    *("has_video", "operation", "cluster", "skill", "fold"),
]


def run(workspace: Workspace) -> None:
    # DVC notes the corrections when this ends, and would take one that was saved meanwhile as done.
    read = None
    while read != (read := hash_paths(workspace.corrections)):
        _write_cohort(workspace)


def _write_cohort(workspace: Workspace) -> None:
    params, cohort = workspace.params, checked_cohort(workspace)

    scheme = f"{params.split.by}/{params.split.folds}"
    earlier = _earlier_folds(workspace, scheme)
    cases = with_groups(cohort.cases)
    cases["fold"] = assign_folds(cases, params.split, earlier)
    splits = splits_to_table(fold_splits(cases, params.split, params.seed))
    if len(splits) and cases["model_labelled"][cases["case_id"].isin(splits["case_id"])].all():
        raise InputError(
            "every annotated video began as a model's timeline, so no recogniser can be scored; annotate some from "
            "scratch, or put no in a column `model_labelled` where that was done"
        )
    notes = cohort.notes + _split_notes(cases, earlier, params.split.by)
    for note in notes:
        logger.warning("%s", note)

    write_json(workspace.cohort_notes, notes)
    cases.drop(columns=["unit", *STYLE_COLUMNS]).to_parquet(workspace.cases)
    # The style model would take a recogniser's habits for the surgeon's.
    annotated = cases[cases["origin"] == "person"].reset_index(drop=True)
    annotated["fold"] = style_folds(annotated[~annotated["holdout"]], params.split.style_folds)
    annotated.fillna({"fold": 0}).astype({"fold": int})[STYLE_CASE_COLUMNS].to_parquet(workspace.style_cases)
    cohort.videos.merge(cases[["case_id", "holdout"]]).to_parquet(workspace.videos)
    timelines_to_table(cohort.timelines, with_origins=True).to_parquet(workspace.annotations)
    timelines_to_table(cohort.original_timelines, with_origins=True).to_parquet(workspace.original_annotations)
    timelines_to_table(cohort.second_timelines).to_parquet(workspace.second_annotations)
    store_received(workspace, cohort.received)
    for role, table in cohort.by_role.items():
        table.to_parquet(getattr(workspace, role))
    splits.merge(cases[["case_id", "site", "operation", "cluster", "simulated", "model_labelled"]]).to_parquet(
        workspace.splits
    )
    for name in ("cases", "annotations", "outcomes", "covariates", "style_cases"):
        digest = digest_of(pd.read_parquet(getattr(workspace, name)), cases["case_id"][~cases["holdout"]])
        write_digest(workspace, f"cohort/{name}", digest)
    folds = cases[["unit", "fold"]].drop_duplicates().sort_values("unit", ignore_index=True)
    with atomic_write(workspace.folds) as partial:
        folds.assign(scheme=scheme, format_version=FOLDS_FORMAT_VERSION).to_parquet(partial)


def _earlier_folds(workspace: Workspace, scheme: str) -> dict[str, int]:
    """DVC keeps this one output between runs. Folds are dealt anew only when the way of splitting changes."""
    if not workspace.folds.exists():
        return {}
    folds = pd.read_parquet(workspace.folds)
    return folds[folds["scheme"] == scheme].set_index("unit")["fold"].to_dict()


def _split_notes(cases: pd.DataFrame, earlier: dict[str, int], split_by: str) -> list[str]:
    named = cases[cases["surgeon"] != ""]
    counts = {
        "case(s) changed fold, since a shared patient or video now ties them to cases in another": (
            cases["unit"].map(earlier).fillna(cases["fold"]) != cases["fold"]
        ).sum(),
        "surgeon(s) count as one with another, through a shared patient or video (do sites reuse patient ids?)": (
            named["surgeon"].nunique() - named["cluster"].nunique()
        ),
        "case(s) name no surgeon, so their model may have seen the same surgeon's other cases": len(cases) - len(named),
        f"surgeon(s) are in more than one fold of the split by {split_by}, which flatters the results": (
            named.groupby("surgeon")["fold"].nunique() > 1
        ).sum(),
    }
    return [f"{count} {what}." for what, count in counts.items() if count]
