"""The files of a workspace's phases."""

from typing import TYPE_CHECKING, Literal

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table, timelines_to_table
from surgest.core.timeline import Timeline
from surgest.recognition.registry import PHASES
from surgest.workspace.paths import Workspace

if TYPE_CHECKING:
    from surgest.cohort.checks import Cohort


def predicted_phases(workspace: Workspace) -> dict[str, Timeline]:
    """Return each case's out-of-fold phases, as the `phases` stage left them."""
    if not workspace.params.trains(PHASES):
        return {}
    return timelines_from_table(pd.read_parquet(workspace.timelines(PHASES) / "timelines.parquet"))


def store_phases(workspace: Workspace, cohort: "Cohort") -> None:
    tables = [
        timelines_to_table(by_case, with_origins=True).assign(source=name) for name, by_case in cohort.phases.items()
    ]
    workspace.phases.parent.mkdir(parents=True, exist_ok=True)
    pd.concat(tables, ignore_index=True).to_parquet(workspace.phases)
    steps = cohort.cases[["case_id", "step"]].explode("step").dropna().astype("str")
    steps.rename(columns={"step": "phase"}).reset_index(drop=True).to_parquet(workspace.steps)
    cohort.whole_videos[: None if workspace.params.phases else 0].to_parquet(workspace.whole_videos)


def load_phases(workspace: Workspace, source: Literal["annotated", "original", "predicted"]) -> dict[str, Timeline]:
    """Return each case's phases from one source. `original` is the annotation files before any correction."""
    if not workspace.phases.exists():
        return {}
    table = pd.read_parquet(workspace.phases)
    return timelines_from_table(table[table["source"] == source].drop(columns="source"))
