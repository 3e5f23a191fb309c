"""The analysis of how far predicted timelines agree with annotated ones."""

from surgest.analyses.base import Analysis, Findings
from surgest.analyses.concordance.answer import concordance_answer
from surgest.analyses.paper import PREDICTORS, RECOGNITION_RESULTS, Paper
from surgest.core.wording import counted
from surgest.outcomes.studies.results import ConcordanceResult, SkippedConcordance
from surgest.rendering.answer import Answer
from surgest.workspace.paths import Workspace

Compared = ConcordanceResult | SkippedConcordance


class Concordance(Analysis[Compared]):
    question = "Can the model's timelines stand in for annotations?"

    def compute(self, workspace: Workspace) -> Findings[Compared]:
        from surgest.analyses.concordance.computation import study_concordance

        return study_concordance(workspace)

    def answer(self, workspace: Workspace, result: Compared) -> Answer:
        return concordance_answer(result, workspace.params.outcomes)

    def write_manuscript(self, paper: Paper, result: Compared | None) -> None:
        if not isinstance(result, ConcordanceResult):
            return
        draft, grades = paper.draft, result.features
        draft.go_to(PREDICTORS)
        draft.go_on(
            "Where a case had both a predicted and an annotated timeline, we compared their features by Lin's "
            f"concordance correlation {draft.cite('concordance')}."
        )
        if not grades.unknown:
            draft.go_to(RECOGNITION_RESULTS)
            draft.say(
                f"Between predicted and annotated timelines, agreement was good for "
                f"{counted(grades.good, 'feature')}, "
                f"moderate for {grades.moderate:,} and poor for {grades.poor:,}."
            )


ANALYSIS = Concordance()
