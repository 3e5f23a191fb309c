"""Reading the cases that a frame model learns from."""

from collections.abc import Iterable

import pandas as pd

from surgest.encoders.encoding import Encoding
from surgest.recognition.frame_model import FrameModel
from surgest.recognition.frame_settings import FrameConfig
from surgest.recognition.frame_training import LabelledCase, train_frame_model
from surgest.stages.common.label_files import load_labels, teaching_table
from surgest.training.loop import History
from surgest.workspace import Workspace, table_for


def stored_encoding(workspace: Workspace, case_id: str, annotated: bool = True) -> Encoding:
    return Encoding.read(table_for(workspace.encodings("frame_model", annotated), case_id))


def train_on(
    workspace: Workspace, case_ids: Iterable[str], stop: Iterable[str] | int, seed: int
) -> tuple[FrameModel, History]:
    """A frame model from just these cases. `stop` is the validation cases, or a number of epochs."""
    params, known = workspace.params, teaching_table(workspace)
    chosen = known.loc[list(case_ids)]
    cases = _labelled_cases(workspace, chosen["site"])
    config = FrameConfig(
        taxonomy=params.taxonomy,
        rate_hz=params.rate_hz,
        encoders=params.encode.encoders,
        input_width=cases[0].encoding.vectors.shape[1],
        settings=params.frame_model,
        simulated=bool(chosen["simulated"].any()),
    )
    stopping = stop if isinstance(stop, int) else _labelled_cases(workspace, known["site"].loc[list(stop)])
    return train_frame_model(config, cases, stopping, seed)


def _labelled_cases(workspace: Workspace, site_of: pd.Series) -> list[LabelledCase]:
    labels = load_labels(workspace, site_of)
    return [LabelledCase(stored_encoding(workspace, case_id), labels[case_id].labels) for case_id in site_of.index]
