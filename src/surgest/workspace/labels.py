"""Reading the labels of the cases that can train a recogniser."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from surgest.workspace.paths import Workspace, table_for


class SampleLabels(NamedTuple):
    """For each sample: its label's index, and its gesture's number in the case."""

    labels: np.ndarray
    gestures: np.ndarray


def training_table(workspace: Workspace) -> pd.DataFrame:
    return pd.read_parquet(workspace.splits).drop_duplicates("case_id").set_index("case_id").sort_index()


def load_labels(workspace: Workspace, site_of: pd.Series) -> dict[str, SampleLabels]:
    """Of just the cases that index `site_of`."""
    known = pd.Index(workspace.params.taxonomy.gestures)
    return {
        case_id: SampleLabels(known.get_indexer(rows["label"]), rows["gesture"].to_numpy())
        for site in site_of.unique()
        for case_id, rows in pd.read_parquet(table_for(workspace.labels, site)).groupby("case_id")
        if case_id in site_of.index
    }
