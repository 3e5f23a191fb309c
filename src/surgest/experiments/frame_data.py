"""Reading the cases that a frame model learns from."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from surgest.encoders.pictures import Encoded
from surgest.experiments.finetuner import finetune_in
from surgest.recognition.frame.finetuning import Finetuning, LabelledPictures
from surgest.recognition.frame.model import FrameModel
from surgest.recognition.frame.settings import FrameConfig
from surgest.recognition.frame.training import LabelledCase, train_frame_model
from surgest.training.loop import History
from surgest.workspace.encodings import load_encoded
from surgest.workspace.labels import load_labels, training_table
from surgest.workspace.paths import Workspace

EncodedOf = Callable[[str], Encoded]


def stored_encoding(workspace: Workspace, case_id: str, annotated: bool = True) -> Encoded:
    return load_encoded(workspace.encodings("frame_model", annotated), case_id)


def train_on(
    workspace: Workspace,
    case_ids: Iterable[str],
    stop: Iterable[str] | int,
    seed: int,
    encoded_of: EncodedOf | None = None,
) -> tuple[FrameModel, History]:
    """A frame model from just these cases. `stop` is the validation cases, or a number of epochs."""
    params, known = workspace.params, training_table(workspace)
    settings, chosen = params.frame_model, known.loc[list(case_ids)]
    read: Any = encoded_of or partial(stored_encoding, workspace)

    def labelled(ids: Iterable[str]) -> list[Any]:
        site_of, kind = known["site"].loc[list(ids)], LabelledPictures if settings.backbone else LabelledCase
        labels = load_labels(workspace, site_of)
        return [kind(read(case_id), labels[case_id].labels) for case_id in site_of.index]

    cases, stopping = labelled(chosen.index), stop if isinstance(stop, int) else labelled(stop)
    simulated = bool(chosen["simulated"].any())
    if settings.backbone:
        job = Finetuning(settings.backbone, settings, params.taxonomy, params.rate_hz, simulated, cases, stopping, seed)
        return finetune_in(workspace, job)
    config = FrameConfig(
        taxonomy=params.taxonomy,
        rate_hz=params.rate_hz,
        encoders=params.encode.encoders,
        input_width=cases[0].encoding.vectors.shape[1],
        settings=settings,
        simulated=simulated,
    )
    return train_frame_model(config, cases, stopping, seed)
