"""Give every video its phases, from a model that never saw its fold."""

from surgest.recognition.registry import PHASES
from surgest.stages.predict import store_out_of_fold
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.predictions import store_timelines


def run(workspace: Workspace) -> None:
    predicted = store_out_of_fold(operations := workspace.of_phases(), PHASES)
    videos = predicted.videos if predicted else {}
    store_timelines(
        {case_id: video.trusted_timeline for case_id, video in videos.items()}, operations.timelines(PHASES)
    )
