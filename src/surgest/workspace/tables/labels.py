"""Which cases can train a recogniser."""

from collections.abc import Iterable

import pandas as pd

from surgest.recognition.method import Method
from surgest.recognition.registry import GESTURES, target_of
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.records import recordings


def training_table(workspace: Workspace, method: Method | None = None) -> pd.DataFrame:
    """Return the cases that train, by id. With a method, they have what it reads, and lie in two folds or are none."""
    target = target_of(method.name) if method else GESTURES
    splits = pd.read_parquet(workspace.tables(target).splits)
    if method and len(splits):
        table = recordings(workspace, target)
        splits = splits[splits["case_id"].isin(table["case_id"][method.can_read(table)])]
        splits = splits[: None if splits["fold"][splits["role"] == "test"].nunique() > 1 else 0]
    return splits.drop_duplicates("case_id").set_index("case_id").sort_index()


def trainable(workspace: Workspace, names: Iterable[str]) -> list[str]:
    """Return the names of the recognisers that params.yaml trains and that have cases to learn from."""
    params = workspace.params
    return [name for name in names if params.trains(name) and len(training_table(workspace, params.method(name)))]
