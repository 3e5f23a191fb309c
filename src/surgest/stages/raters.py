"""Score second raters against the first, and each recogniser on the same cases and time; and skill ratings."""

from surgest.analyses.recognition.raters import compare_raters
from surgest.disclosure.small_cells import MIN_SCORED_CASES
from surgest.storage.files import write_json
from surgest.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    result = compare_raters(workspace)
    write_json(workspace.rater_agreement, result.model_dump())
    is_small = result.cases < MIN_SCORED_CASES
    write_json(
        workspace.metrics("raters"), (result.changed(scores=None, simulated=None) if is_small else result).model_dump()
    )
