"""What the models read of each video: from the cache, and from the files of the `encode` stage."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from surgest.annotations.window import parse_window
from surgest.cohort.recordings import recording_of
from surgest.encoders.cache import CachedEncoders
from surgest.encoders.encoding import Encoding
from surgest.encoders.pictures import Encoded, Pictures
from surgest.encoders.settings import InputSettings
from surgest.ops.code_hash import code_hash
from surgest.workspace.paths import Workspace, table_for


def encode_video(workspace: Workspace, inputs: Sequence[InputSettings], video: Any) -> dict[InputSettings, Encoded]:
    """`video` is a row of the videos table."""
    encoders = _encoders(tuple(inputs), workspace.params.rate_hz, workspace.encoding_cache.absolute())
    return encoders.encode(recording_of(video.parts, workspace.raw), video.content_hash, parse_window(video.window))


def encode_case(workspace: Workspace, inputs: Sequence[InputSettings], case_id: str) -> list[Encoded]:
    found = encode_video(workspace, inputs, pd.read_parquet(workspace.videos).set_index("case_id").loc[case_id])
    return [found[each] for each in inputs]


def store_encoded(encoded: Encoded, folder: Path, case_id: str) -> None:
    encoded.write(table_for(folder, case_id).with_suffix(encoded.SUFFIX))


def load_encoded(folder: Path, case_id: str) -> Encoded:
    table = table_for(folder, case_id)
    return Encoding.read(table) if table.exists() else Pictures.read(table.with_suffix(Pictures.SUFFIX))


@cache
def _encoders(inputs: tuple[InputSettings, ...], rate_hz: float, folder: Path) -> CachedEncoders:
    """One for each process, so that a model is loaded once."""
    return CachedEncoders(inputs, rate_hz, folder, code_hash("surgest.encoders.cache"))
