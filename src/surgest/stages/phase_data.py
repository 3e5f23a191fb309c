"""Write what the phase model learns from and predicts: every whole operation, at a low rate."""

from surgest.workspace.paths import Workspace, mark_folder


def run(workspace: Workspace) -> None:
    own = workspace.of_phases()
    for folder in (own.cases.parent, own.folds.parent, own.labels, own.data / "encodings", own.digests):
        mark_folder(folder)
    if workspace.params.trains("phases"):
        # Late, so that a cohort with no phases does not wait for it.
        from surgest.stages.phase_cohort import write_phase_data

        write_phase_data(workspace)
