"""The fingerprints of a workspace's cases."""

from collections.abc import Iterable

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.validation.fingerprints import Fingerprints, Marks, case_marks
from surgest.workspace.paths import Workspace
from surgest.workspace.received_timelines import received_table


def marks_of(workspace: Workspace) -> Marks:
    annotations = timelines_from_table(pd.read_parquet(workspace.original_annotations))
    return case_marks(pd.read_parquet(workspace.videos), annotations, received_table(workspace))


def fingerprints_of(workspace: Workspace, case_ids: Iterable[str]) -> Fingerprints:
    return Fingerprints.of(marks_of(workspace), case_ids)
