"""A workspace's models, by name."""

from typing import Any

from surgest.experiments.kinds.base import ModelKind
from surgest.experiments.kinds.outcome import OutcomeModelKind
from surgest.experiments.kinds.recogniser import LiveKind, PhaseKind, RecogniserKind
from surgest.experiments.kinds.style import StyleKind
from surgest.experiments.kinds.tracks import TrackKind
from surgest.recognition.registry import LIVE, PHASES, RECOGNISERS, TRACKS
from surgest.workspace.params import MODELS
from surgest.workspace.paths import Workspace

KINDS: dict[str, type[ModelKind[Any]]] = {
    **dict.fromkeys(RECOGNISERS, RecogniserKind),
    LIVE: LiveKind,
    PHASES: PhaseKind,
    TRACKS: TrackKind,
    "style": StyleKind,
    "outcome_model": OutcomeModelKind,
}


def kind_of(workspace: Workspace, name: str) -> ModelKind[Any]:
    return KINDS[name](workspace, name)


def trained_kinds(workspace: Workspace) -> list[ModelKind[Any]]:
    """Return the kinds that params.yaml trains and that have a final model."""
    kinds = (kind_of(workspace, name) for name in MODELS if workspace.params.trains(name))
    return [kind for kind in kinds if kind.workspace.has_model(kind.name)]
