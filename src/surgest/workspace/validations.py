"""The validations that a workspace knows of: its own of held-out cases, and the summaries in `validations`."""

from pathlib import Path
from typing import NamedTuple

from surgest.validation.summary import SUMMARY, Section, Summary, read_summaries
from surgest.workspace.paths import Workspace

HELD_OUT = "held-out cases"


class Filed(NamedTuple):
    name: str
    path: Path
    summary: Summary

    def sections_of(self, model: str, files_hash: str) -> dict[str, Section]:
        """Return the summary's sections on a model, or none unless it validated that version."""
        return self.summary.sections_of(model) if self.summary.models.get(model) == files_hash else {}


def filed_validations(workspace: Workspace) -> list[Filed]:
    paths = sorted([*workspace.validations.glob("[!.]*.json"), *workspace.validations.glob(f"*/{SUMMARY}")])
    filed = [
        Filed(name, path, summary) for path, (name, summary) in zip(paths, read_summaries(paths).items(), strict=True)
    ]
    held_out = workspace.validation_metrics
    return [Filed(HELD_OUT, held_out, Summary.read(held_out)), *filed] if held_out.is_file() else filed
