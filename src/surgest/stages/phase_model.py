"""Train the phase model for each fold, and a final one."""

import shutil

from surgest.recognition.phases import StudiedStep
from surgest.recognition.registry import PHASES
from surgest.stages import train
from surgest.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    train.run(operations := workspace.of_phases(), PHASES)
    if operations.has_model(PHASES):
        shutil.copyfile(StudiedStep.file(operations.digests), StudiedStep.file(operations.model(PHASES)))
