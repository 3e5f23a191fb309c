"""The card of a model that recognises gestures or phases."""

from surgest.analyses.cards import Card
from surgest.recognition.results import LiveScores, RecognitionScores
from surgest.workspace.paths import Workspace


def recogniser_card(workspace: Workspace, name: str, result: RecognitionScores | LiveScores) -> Card:
    """Return the card of a trained model, given its cross-validated scores."""
    # Late, since they import PyTorch.
    from surgest.experiments.kinds.recogniser import RecogniserKind
    from surgest.experiments.kinds.registry import kind_of

    kind = kind_of(workspace, name)
    scores, at_once = (result.settled, result.at_once) if isinstance(result, LiveScores) else (result, None)
    assert isinstance(kind, RecogniserKind)
    facts = {
        "params": kind.workspace.params,
        "method": kind.tuned().method,
        "remedy": kind.remedy(),
        "folds": len(kind.data.splits),
        "cases": kind.data.table,
        "unannotated": len(kind.unannotated()),
        "audited": bool(kind.audit_subjects()),
        "metrics": scores,
        "at_once": at_once,
    }
    return Card(name, kind.folders, "analyses/recognition/card.html", facts, result.simulated)
