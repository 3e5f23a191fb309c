"""What the models read of each video, from this machine's cache."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from surgest.annotations.window import parse_window
from surgest.cohort.recordings import recording_of
from surgest.encoders.cache import CachedEncoders
from surgest.encoders.pictures import Encoded
from surgest.encoders.settings import InputSettings
from surgest.workspace.paths import Workspace


def encode_video(workspace: Workspace, inputs: Sequence[InputSettings], video: Any) -> dict[InputSettings, Encoded]:
    """`video` is a row of the videos table."""
    encoders = _encoders(tuple(inputs), workspace.params.rate_hz, workspace.encoding_cache.absolute())
    return encoders.encode(recording_of(video.parts, workspace.raw), video.content_hash, parse_window(video.window))


def encode_case(workspace: Workspace, inputs: Sequence[InputSettings], case_id: str) -> list[Encoded]:
    found = encode_video(workspace, inputs, pd.read_parquet(workspace.videos).set_index("case_id").loc[case_id])
    return [found[each] for each in inputs]


def count_unencoded(workspace: Workspace) -> int | None:
    """How many of the cohort's videos the `encode` stage would decode. None if they have yet to be listed."""
    if not workspace.videos.exists():
        return None
    inputs = tuple(each for own in workspace.params.stored_inputs.values() for each in own)
    encoders = _encoders(inputs, workspace.params.rate_hz, workspace.encoding_cache.absolute())
    return sum(
        not encoders.is_cached(recording_of(video.parts, workspace.raw), video.content_hash, parse_window(video.window))
        for video in pd.read_parquet(workspace.videos).itertuples()
    )


@cache
def _encoders(inputs: tuple[InputSettings, ...], rate_hz: float, folder: Path) -> CachedEncoders:
    """One for each process, so that a model is loaded once."""
    return CachedEncoders(inputs, rate_hz, folder)
