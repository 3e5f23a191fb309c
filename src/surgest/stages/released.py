"""The stages that the first release's dvc.yaml names, so that its workspaces run without `surgest upgrade`.

Each writes just the outputs that it had then.
"""

from importlib import import_module

from surgest.workspace.paths import Workspace

# Each with today's stages whose code it runs.
RELEASED_STAGES = {
    "inputs": ("settings",),
    "frame_model": ("train",),
    "predict": ("predict",),
    "change_points": ("predict",),
    "segmenter": ("train",),
    "decode": ("predict",),
    "report": ("outcome_report", "main_report"),
}


def run_released(name: str, workspace: Workspace) -> None:
    stage, *others = (import_module(f"surgest.stages.{each}") for each in RELEASED_STAGES[name])
    match name:
        case "inputs":
            # It does not run again when the live model or the style model is turned on, which read these too.
            segmenter = workspace.params.segmenter.model_copy(update={"train": True})
            stage.write_inputs(workspace.with_params(segmenter=segmenter))
        case "frame_model" | "segmenter":
            stage.run(workspace, name)
        case "predict":
            stage.write_probabilities(workspace, "frame_model", stage.predicted(workspace, "frame_model"))
        case "change_points":
            stage.write_timelines(workspace, "frame_model", stage.predicted(workspace, "frame_model"))
        case "decode":
            stage.run(workspace, "segmenter")
        case "report":
            for each in (stage, *others):
                each.run(workspace)
