"""Write reports/outcomes.html. It waits for no other model."""

import pandas as pd

from surgest.analyses.outcomes.page import ShownStudy, outcome_report
from surgest.features.wording import Wording
from surgest.storage.files import read_json
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.study_data import rows_of


def run(workspace: Workspace) -> None:
    params, metrics = workspace.params, read_json(workspace.outcome_metrics)
    paths = workspace.outcome_predictions, workspace.outcome_repeats, workspace.outcome_reasons
    stored = [pd.read_parquet(path) for path in paths]
    shown = [
        ShownStudy(
            name,
            outcome.model_copy(update={"horizon": figures.get("horizon")}),
            source,
            figures,
            *(rows_of(table, name, source) for table in stored),
        )
        for name, outcome in params.outcomes.items()
        for source, figures in metrics[name].items()
    ]
    outcome_report(shown, Wording(params.taxonomy), params.seed, notes=[]).write(workspace.reports, "outcomes")
