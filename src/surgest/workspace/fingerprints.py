"""The fingerprints of a workspace's cases."""

from collections.abc import Iterable

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.validation.fingerprints import Fingerprints, case_marks
from surgest.workspace.paths import Workspace


def fingerprints_of(workspace: Workspace, case_ids: Iterable[str]) -> Fingerprints:
    annotations = timelines_from_table(pd.read_parquet(workspace.original_annotations))
    return Fingerprints.of(case_marks(pd.read_parquet(workspace.videos), annotations), case_ids)
