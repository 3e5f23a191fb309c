"""The analysis of the outcome models."""

from collections.abc import Iterator

import pandas as pd

from surgest.analyses.base import Findings, ModelAnalysis
from surgest.analyses.cards import Card
from surgest.analyses.outcomes.answer import outcomes_answer
from surgest.analyses.outcomes.manuscript import Predictions, write_outcomes
from surgest.analyses.outcomes.page import ShownStudy, outcomes_page
from surgest.analyses.paper import Paper
from surgest.features.wording import Wording
from surgest.outcomes.studies.results import PredictionResults
from surgest.rendering.answer import Answer
from surgest.stats.results import Skipped
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.study_data import rows_of


class Outcomes(ModelAnalysis[Predictions]):
    question = "Do gestures predict the outcomes?"

    def compute(self, workspace: Workspace) -> Findings[Predictions]:
        params, results = workspace.params, self.published(workspace)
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
        return Findings(results, outcomes_page(shown, Wording(params.taxonomy), params.seed))

    def answer(self, workspace: Workspace, result: Predictions) -> Answer:
        return outcomes_answer(result, workspace.params.outcomes)

    def write_manuscript(self, paper: Paper, result: Predictions | None) -> None:
        write_outcomes(paper, result or {})

    def cards(self, workspace: Workspace) -> Iterator[Card]:
        if workspace.params.trains("outcome_model") and workspace.has_model("outcome_model"):
            from surgest.analyses.outcomes.card import outcome_card

            yield outcome_card(workspace, PredictionResults(self.published(workspace)))


ANALYSIS = Outcomes()
