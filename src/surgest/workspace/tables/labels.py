"""Reading the labels of the cases that can train a recogniser."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from surgest.recognition.method import Method
from surgest.workspace.paths import Workspace, table_for
from surgest.workspace.tables.records import recordings


class SampleLabels(NamedTuple):
    """The index of each sample's label, and the number of its gesture in the case."""

    labels: np.ndarray
    gestures: np.ndarray


def training_table(workspace: Workspace, method: Method | None = None) -> pd.DataFrame:
    """Return the cases that train, by id. With a method, they have what it reads, and lie in two folds or are none."""
    splits = pd.read_parquet(workspace.splits)
    if method and len(splits):
        table = recordings(workspace)
        splits = splits[splits["case_id"].isin(table["case_id"][method.can_read(table)])]
        splits = splits[: None if splits["fold"][splits["role"] == "test"].nunique() > 1 else 0]
    return splits.drop_duplicates("case_id").set_index("case_id").sort_index()


def trainable(workspace: Workspace, names: Iterable[str]) -> list[str]:
    """Return the names of the recognisers that params.yaml trains and that have cases to learn from."""
    params = workspace.params
    return [name for name in names if params.trains(name) and len(training_table(workspace, params.method(name)))]


def load_labels(workspace: Workspace, site_of: pd.Series) -> dict[str, SampleLabels]:
    """Return the labels of the cases that index `site_of`, by case id."""
    known, labels = pd.Index(workspace.params.taxonomy.gestures), {}
    for site in site_of.unique():
        with pq.ParquetFile(table_for(workspace.labels, site)) as file:
            for group in range(file.num_row_groups):
                table = file.read_row_group(group, ["case_id", "label", "gesture"]).to_pandas()
                for case_id, rows in table[table["case_id"].isin(site_of.index)].groupby("case_id"):
                    indices = known.get_indexer(rows["label"])
                    labels[case_id] = SampleLabels(indices, rows["gesture"].to_numpy(copy=True))
    return labels
