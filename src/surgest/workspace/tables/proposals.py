"""The timelines that the review page's model proposes. They are this machine's, and in no study."""

import shutil
from contextlib import suppress

from surgest.core.errors import InputError
from surgest.core.timeline import Gesture
from surgest.recognition.probabilities import Probabilities
from surgest.storage.files import file_name
from surgest.storage.schema import Stored
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.predictions import store_probabilities


class Proposal(Stored):
    case_id: str
    footage_hashes: tuple[str, ...]
    gestures: tuple[Gesture, ...]
    unfamiliar: bool
    training_cases: int


def store_proposal(workspace: Workspace, proposal: Proposal, probabilities: Probabilities) -> None:
    store_probabilities(probabilities, workspace.proposals, proposal.case_id)
    proposal.write(workspace.proposals / f"{file_name(proposal.case_id)}.json")


def clear_proposals(workspace: Workspace) -> None:
    shutil.rmtree(workspace.proposals, ignore_errors=True)


def load_proposals(workspace: Workspace) -> dict[str, Proposal]:
    """Return the proposals that are newer than the pipeline's recogniser, by case id."""
    model, proposals = workspace.model(workspace.params.recogniser) / "config.json", {}
    trained_at = model.stat().st_mtime if model.exists() else 0
    for path in workspace.proposals.glob("*.json"):
        with suppress(InputError, OSError):
            if path.stat().st_mtime > trained_at:
                proposal = Proposal.read(path)
                proposals[proposal.case_id] = proposal
    return proposals
