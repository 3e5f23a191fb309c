"""Train the phase model for each fold, and a final one."""

import shutil

from surgest.recognition.phases import StudiedStep
from surgest.recognition.registry import PHASES
from surgest.stages import train
from surgest.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    train.run(own := workspace.of_phases(), PHASES)
    if own.has_model(PHASES):
        shutil.copyfile(StudiedStep.file(own.digests), StudiedStep.file(own.model(PHASES)))
