"""The validation of the final models on the held-out cases."""

from pathlib import Path

from surgest.analyses.base import Analysis, Findings
from surgest.analyses.paper import Paper
from surgest.analyses.validation.answer import validation_answer
from surgest.analyses.validation.manuscript import write_validation
from surgest.rendering.answer import Answer
from surgest.storage.files import read_json, write_json
from surgest.validation.results import ValidationResult
from surgest.validation.summary import Summary
from surgest.workspace.paths import Workspace


class HeldOutValidation(Analysis[ValidationResult]):
    """Its metrics are the summary that a hospital would send, which has no small cell. The whole result lies apart."""

    question = "Do the final models hold on new cases?"

    def compute(self, workspace: Workspace) -> Findings[ValidationResult]:
        from surgest.analyses.validation.computation import validate_held_out
        from surgest.analyses.validation.page import validation_page

        validated = validate_held_out(workspace)
        return Findings(validated.result, validation_page(validated))

    def answer(self, workspace: Workspace, result: ValidationResult) -> Answer:
        return validation_answer(result)

    def publish(self, workspace: Workspace, result: ValidationResult) -> None:
        write_json(workspace.reports / "validation/metrics.json", result.model_dump())
        Summary.of(result).write(workspace.validation_metrics)

    def read(self, metrics: Path) -> None:
        """Return nothing, since the manuscript has the summaries of all validations from study.json."""
        return

    def published(self, workspace: Workspace) -> ValidationResult:
        return self.parse(read_json(workspace.reports / "validation/metrics.json"))

    def write_manuscript(self, paper: Paper, result: ValidationResult | None) -> None:
        write_validation(paper)


ANALYSIS = HeldOutValidation()
