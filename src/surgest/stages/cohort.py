"""Check data/raw, and write its tables and folds."""

import logging

import pandas as pd

from surgest.annotations.timeline_csv import timelines_to_table
from surgest.cohort.corrections import saved_work
from surgest.cohort.splits import style_folds
from surgest.cohort.surgeons import by_surgeon
from surgest.cohort.windows import WindowRules
from surgest.core.wording import counted
from surgest.storage.files import write_json
from surgest.workspace.checked_cohort import checked_cohort
from surgest.workspace.digests import digest_of, write_digest
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.folds import deal_folds, write_folds
from surgest.workspace.tables.learned_tracks import store_track_cases
from surgest.workspace.tables.phase_timelines import predicted_phases, store_phases
from surgest.workspace.tables.received_timelines import store_received
from surgest.workspace.tables.records import store_records

logger = logging.getLogger(__name__)

STYLE_CASE_COLUMNS = [
    *("case_id", "site", "surgeon", "task", "window", "holdout", "simulated"),
    *("has_video", "operation", "cluster", "skill", "fold"),
]


def run(workspace: Workspace) -> None:
    # DVC notes the corrections when this ends, and would take one that was finished meanwhile as done.
    read = None
    while read != (read := _what_counts(workspace)):
        _write_cohort(workspace)


def _what_counts(workspace: Workspace) -> list[object]:
    """Return the finished saves and the assignments. A team saves work in progress too often to wait for a pause."""
    works = (work for work in saved_work(workspace.corrections) if work.is_finished or work.is_dealt)
    return [(work.folder, work.is_dealt, work.is_finished and work.last) for work in works]


def _write_cohort(workspace: Workspace) -> None:
    params = workspace.params
    rules = WindowRules(params.phase_taxonomy, lambda _: predicted_phases(workspace), params.out_of_body)
    cohort = checked_cohort(workspace, rules)
    cases, _, earlier = dealt = deal_folds(workspace, cohort.cases)
    notes = cohort.notes + _split_notes(cases, earlier, params.split.by)
    for note in notes:
        logger.warning("%s", note)

    write_json(workspace.cohort_notes, notes)
    cohort.dictionary.write(workspace.described_columns)
    write_json(workspace.exclusions, sorted(cohort.exclusions))
    write_folds(workspace, dealt)
    # The style model would take a recogniser's habits for the surgeon's.
    annotated = cases[cases["origin"] == "person"].reset_index(drop=True)
    # Nothing says whose hands made the gestures of a shared operation, so it teaches no one surgeon's style.
    annotated["surgeon"] = annotated["surgeon"].mask(annotated["surgeon"].str.contains("|", regex=False), "")
    annotated["fold"] = style_folds(annotated[~annotated["holdout"]], params.split.style_folds)
    annotated.fillna({"fold": 0}).astype({"fold": int})[STYLE_CASE_COLUMNS].to_parquet(workspace.style_cases)
    cohort.videos.merge(cases[["case_id", "holdout"]]).to_parquet(workspace.videos)
    timelines_to_table(cohort.timelines, with_origins=True).to_parquet(workspace.annotations)
    timelines_to_table(cohort.original_timelines, with_origins=True).to_parquet(workspace.original_annotations)
    timelines_to_table(cohort.second_timelines).to_parquet(workspace.second_annotations)
    store_received(workspace, cohort.received)
    store_phases(workspace, cohort)
    store_records(workspace, cohort)
    store_track_cases(workspace, cohort)
    for role, table in cohort.by_role.items():
        table.to_parquet(getattr(workspace, role))
    for name in ("cases", "annotations", "outcomes", "covariates", "style_cases"):
        digest = digest_of(pd.read_parquet(getattr(workspace, name)), cases["case_id"][~cases["holdout"]])
        write_digest(workspace, f"cohort/{name}", digest)


def _split_notes(cases: pd.DataFrame, earlier: dict[str, int], split_by: str) -> list[str]:
    named = by_surgeon(cases)
    moved = (cases["unit"].map(earlier).fillna(cases["fold"]) != cases["fold"]).sum()
    linked, unnamed = named["surgeon"].nunique() - named["cluster"].nunique(), (cases["surgeon"] == "").sum()
    divided = (named.groupby("surgeon")["fold"].nunique() > 1).sum()
    notes = {
        f"{counted(moved, 'case')} changed fold, since a shared operation, patient or video links two folds.": moved,
        f"{counted(linked, 'surgeon counts', 'surgeons count')} as one with another, through a shared "
        "operation, patient or video (do sites reuse patient ids?).": linked,
        f"{counted(unnamed, 'case names', 'cases name')} no surgeon, so a model may have seen the same surgeon's "
        "other cases.": unnamed,
        f"{counted(divided, 'surgeon is', 'surgeons are')} in more than one fold of the split by {split_by}, which "
        "flatters the results.": divided,
    }
    return [note for note, count in notes.items() if count]
