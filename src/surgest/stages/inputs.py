"""Write down what the recognisers read of a video, so that their other params do not make `encode` run again."""

from surgest.storage.files import write_json
from surgest.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    inputs = {"frame_model": workspace.params.frame_inputs, "segmenter": workspace.params.segmenter.inputs}
    write_json(workspace.inputs, {name: [each.model_dump() for each in own] for name, own in inputs.items()})
