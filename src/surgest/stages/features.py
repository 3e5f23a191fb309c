"""One feature table from the annotated timelines, and one from the predicted."""

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.annotations.window import parse_window
from surgest.features.table import feature_table
from surgest.workspace.paths import Workspace, table_for
from surgest.workspace.predictions import load_timelines


def run(workspace: Workspace) -> None:
    windows = pd.read_parquet(workspace.cases).set_index("case_id")["window"].map(parse_window).to_dict()
    first_s = workspace.params.features.first_s
    workspace.features.mkdir(parents=True, exist_ok=True)
    sources = {
        "annotated": timelines_from_table(pd.read_parquet(workspace.annotations)),
        "predicted": load_timelines(workspace.timelines(workspace.params.recogniser)),
    }
    for source, timelines in sources.items():
        table = feature_table(timelines, workspace.params.taxonomy, windows=windows, first_s=first_s)
        table.to_parquet(table_for(workspace.features, source))
