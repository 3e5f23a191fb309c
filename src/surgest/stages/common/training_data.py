"""Reading the cases that a recogniser learns from."""

from collections.abc import Iterable

import pandas as pd

from surgest.encoders.encoding import Encoding
from surgest.recognition.frame_model import FrameModel
from surgest.recognition.frame_settings import FrameConfig
from surgest.recognition.frame_training import LabelledCase, train_frame_model
from surgest.training.loop import History
from surgest.workspace import Workspace, table_for


def train_on(
    workspace: Workspace, case_ids: Iterable[str], stop: Iterable[str] | int, seed: int
) -> tuple[FrameModel, History]:
    """A frame model from just these cases. `stop` is the validation cases, or a number of epochs."""
    params = workspace.params
    known = pd.read_parquet(workspace.splits).drop_duplicates("case_id").set_index("case_id")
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
    gestures = pd.Index(workspace.params.taxonomy.gestures)
    labels = {
        case_id: gestures.get_indexer(rows["label"])
        for site in site_of.unique()
        for case_id, rows in pd.read_parquet(table_for(workspace.labels, site)).groupby("case_id")
    }
    return [
        LabelledCase(Encoding.read(table_for(workspace.annotated_encodings, case_id)), labels[case_id])
        for case_id in site_of.index
    ]
