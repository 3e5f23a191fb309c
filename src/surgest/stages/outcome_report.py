"""Write reports/outcomes.html. It waits for no other model."""

import pandas as pd

from surgest.analyses.outcomes.page import ShownStudy, outcome_report
from surgest.features.wording import Wording
from surgest.outcomes.studies.results import PredictionResults
from surgest.stats.results import Skipped
from surgest.storage.files import read_json
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.study_data import rows_of


def run(workspace: Workspace) -> None:
    params, results = workspace.params, PredictionResults.model_validate(read_json(workspace.outcome_metrics)).root
    paths = workspace.outcome_predictions, workspace.outcome_repeats, workspace.outcome_reasons
    stored = [pd.read_parquet(path) for path in paths]
    shown = [
        ShownStudy(
            name,
            outcome if isinstance(result, Skipped) else outcome.model_copy(update={"horizon": result.horizon}),
            source,
            result,
            *(rows_of(table, name, source) for table in stored),
        )
        for name, outcome in params.outcomes.items()
        for source, result in results[name].items()
    ]
    outcome_report(shown, Wording(params.taxonomy), params.seed, notes=[]).write(workspace.reports, "outcomes")
