"""One feature table from the annotated timelines, and one from the predicted."""

import logging

import pandas as pd

from surgest.annotations.window import parse_window
from surgest.features.table import feature_table
from surgest.workspace.paths import Workspace, table_for
from surgest.workspace.study_timelines import study_timelines

logger = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    windows = pd.read_parquet(workspace.cases).set_index("case_id")["window"].map(parse_window).to_dict()
    first_s = workspace.params.features.first_s
    workspace.features.mkdir(parents=True, exist_ok=True)
    studied = study_timelines(workspace)
    for note in studied.notes:
        logger.warning("%s", note)
    for source, timelines in studied.by_source.items():
        table = feature_table(timelines, workspace.params.taxonomy, windows=windows, first_s=first_s)
        table.to_parquet(table_for(workspace.features, source))
