"""Give every video its phases, from a model that never saw its fold."""

from dataclasses import replace

from surgest.core.timeline import Timeline
from surgest.recognition.registry import PHASES
from surgest.stages.predict import predicted, write_probabilities
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.predictions import store_timelines


def run(workspace: Workspace) -> None:
    found = predicted(own := workspace.of_phases(), PHASES)
    write_probabilities(own, PHASES, found)
    timelines = {
        case_id: Timeline(replace(phase, confidence=0.0) for phase in each.timeline)
        if each.out_of_distribution
        else each.timeline
        for case_id, each in (found.videos.items() if found else ())
    }
    store_timelines(timelines, own.timelines(PHASES))
