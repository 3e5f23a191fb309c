"""The analysis of recognition. Its result has each recogniser's scores, by name."""

from collections.abc import Iterator

from surgest.analyses.base import Analysis, Findings
from surgest.analyses.cards import Card
from surgest.analyses.paper import Paper
from surgest.analyses.recognition.card import recogniser_card
from surgest.analyses.recognition.manuscript import write_recognition
from surgest.analyses.recognition.page import live_scores, recognition_answer, recognition_section
from surgest.recognition.registry import LIVE
from surgest.recognition.results import RecognitionScores
from surgest.rendering.answer import Answer
from surgest.rendering.pages import Page
from surgest.workspace.paths import Workspace


class Recognition(Analysis[dict[str, RecognitionScores]]):
    question = "How well are gestures recognised?"
    on_first_page = True

    def compute(self, workspace: Workspace) -> Findings[dict[str, RecognitionScores]]:
        from surgest.analyses.recognition.computation import score_recognisers

        return Findings(score_recognisers(workspace))

    def answer(self, workspace: Workspace, result: dict[str, RecognitionScores]) -> Answer:
        return recognition_answer(workspace, result)

    def section(self, workspace: Workspace) -> Page:
        return recognition_section(workspace, self.published(workspace))

    def write_manuscript(self, paper: Paper, result: dict[str, RecognitionScores] | None) -> None:
        write_recognition(paper, result or {})

    def cards(self, workspace: Workspace) -> Iterator[Card]:
        yield from (recogniser_card(workspace, *scored) for scored in self.published(workspace).items())
        if live := live_scores(workspace):
            yield recogniser_card(workspace, LIVE, live)


ANALYSIS = Recognition()
