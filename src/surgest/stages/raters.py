"""Measure how far the raters agree, on timelines and on skill, and set each recogniser beside a second rater."""

from surgest.analyses.recognition.raters import compare_raters
from surgest.disclosure.small_cells import MIN_SCORED_CASES
from surgest.storage.files import write_json
from surgest.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    result = compare_raters(workspace)
    write_json(workspace.rater_agreement, result.model_dump())
    # A rare label's figures may be of one case, so only the overall ones go into git.
    timelines = {
        kind: each.changed(labels=[])
        for kind, each in (result.timelines or {}).items()
        if each.cases >= MIN_SCORED_CASES
    }
    scores = result.scores if result.cases >= MIN_SCORED_CASES else None
    simulated = result.simulated if scores or timelines else None
    published = result.changed(scores=scores, timelines=timelines or None, simulated=simulated)
    write_json(workspace.metrics("raters"), published.model_dump())
