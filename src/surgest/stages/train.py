"""Train a recogniser for each fold, and a final one on every case that is not held out."""

import logging

from surgest.workspace.paths import Workspace
from surgest.workspace.tables.labels import trainable
from surgest.workspace.tables.predictions import mark_untrained
from surgest.workspace.tables.records import recordings

logger = logging.getLogger(__name__)


def run(workspace: Workspace, name: str) -> None:
    if trainable(workspace, [name]):
        # These are imported late, so that a recogniser which is turned off costs no time.
        from surgest.experiments.kinds.recogniser import RecogniserKind
        from surgest.experiments.training import train_recogniser

        train_recogniser(RecogniserKind(workspace, name))
        return
    is_chosen = workspace.params.trains(name) and name == workspace.params.recogniser
    if is_chosen and not recordings(workspace)["annotated"].any():
        logger.info("No recorded case has annotated gestures, so none are learned.")
    elif is_chosen:
        logger.warning(
            "No recogniser is trained: that needs annotated videos in at least two folds. "
            "If several surgeons have them, delete %s to deal the folds anew.",
            workspace.folds,
        )
    mark_untrained(workspace, name)
