"""Score the phase model, the windows that it finds, and what their errors do to the features."""

from surgest.recognition.registry import PHASES
from surgest.storage.files import write_json
from surgest.workspace.paths import Workspace, mark_folder


def run(workspace: Workspace) -> None:
    if workspace.has_model(PHASES):
        # Late, so that a cohort with no phases does not wait for them.
        from surgest.analyses.phases.computation import study_phases
        from surgest.reports.phase_report import phase_report

        phase_report(*study_phases(workspace)).write(workspace.reports, PHASES)
        return
    mark_folder(workspace.reports / PHASES)
    (workspace.reports / "phases.html").write_text("<!doctype html><title>Phases</title>There is no phase model.\n")
    write_json(workspace.phase_metrics, {})
