"""Give every case the tracks that params.yaml says to learn, from a model that never saw its fold."""

import logging

from surgest.recognition.registry import TRACKS
from surgest.workspace.paths import Workspace, mark_folder
from surgest.workspace.tables.labels import trainable
from surgest.workspace.tables.learned_tracks import store_predicted_tracks, unfamiliar_tracks
from surgest.workspace.tables.predictions import mark_untrained

logger = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    mark_folder(workspace.probabilities(TRACKS))
    if not trainable(workspace, [TRACKS]):
        if workspace.params.trains(TRACKS):
            logger.warning("No track is learned: that needs videos with annotated tracks in at least two folds.")
        mark_untrained(workspace, TRACKS)
        store_predicted_tracks(workspace, {})
        return
    # These are imported late, so that a cohort with no tracks to learn does not wait for them.
    from surgest.experiments.further_targets import learn_target
    from surgest.experiments.kinds.tracks import TrackKind

    store_predicted_tracks(workspace, learn_target(TrackKind(workspace, TRACKS)))
    if flagged := unfamiliar_tracks(workspace):
        logger.warning("These videos are unlike those with annotated tracks: %s.", ", ".join(flagged))
