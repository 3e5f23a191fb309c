"""Reading the labels of the cases that can train a recogniser."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from surgest.workspace.paths import Workspace, table_for


class SampleLabels(NamedTuple):
    """For each sample: its label's index, and its gesture's number in the case."""

    labels: np.ndarray
    gestures: np.ndarray


def training_table(workspace: Workspace) -> pd.DataFrame:
    return pd.read_parquet(workspace.splits).drop_duplicates("case_id").set_index("case_id").sort_index()


def load_labels(workspace: Workspace, site_of: pd.Series) -> dict[str, SampleLabels]:
    """Of just the cases that index `site_of`."""
    known, found = pd.Index(workspace.params.taxonomy.gestures), {}
    for site in site_of.unique():
        with pq.ParquetFile(table_for(workspace.labels, site)) as file:
            for group in range(file.num_row_groups):
                table = file.read_row_group(group, ["case_id", "label", "gesture"]).to_pandas()
                for case_id, rows in table[table["case_id"].isin(site_of.index)].groupby("case_id"):
                    found[case_id] = SampleLabels(known.get_indexer(rows["label"]), rows["gesture"].to_numpy(copy=True))
    return found
