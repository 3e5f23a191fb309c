"""What the models read of each case. That of a video comes from this machine's cache."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from surgest.annotations.window import parse_window
from surgest.cohort.recordings import recording_of
from surgest.cohort.video_files import VideoInspector
from surgest.core.errors import InputError
from surgest.core.grid import window_samples
from surgest.encoders.blocks import block_windows, encoded_in_blocks
from surgest.encoders.cache import CachedEncoders
from surgest.encoders.inputs import encode_inputs
from surgest.encoders.pictures import Encoded
from surgest.encoders.settings import InputSettings
from surgest.sensors.table import SensorTable
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.records import load_sensors, recordings

CHANGED = "{}: has changed or gone since the cohort was checked, so it is not encoded; run the pipeline again"


def encode_recording(
    workspace: Workspace, inputs: Sequence[InputSettings], case: Any, tables: Mapping[str, SensorTable] | None = None
) -> dict[InputSettings, Encoded]:
    """`case` is a row of `recordings`. `tables` stand in for the stored sensor tables."""
    rate_hz, reads_sensors = workspace.params.rate_hz, any(each.source == "sensors" for each in inputs)
    of_video = partial(_encode_video, workspace, _of_video(inputs), case) if case.has_video else None
    sensors = (tables or load_sensors(workspace))[case.case_id] if reads_sensors and case.has_sensors else None
    samples = window_samples(parse_window(case.window), case.duration_s, rate_hz)
    return encode_inputs(inputs, of_video, sensors, samples, rate_hz)


def encode_case(workspace: Workspace, inputs: Sequence[InputSettings], case_id: str) -> list[Encoded]:
    (case,) = recordings(workspace).query("case_id == @case_id").itertuples()
    found = encode_recording(workspace, inputs, case)
    return [found[each] for each in inputs]


def _encode_video(workspace: Workspace, inputs: tuple[InputSettings, ...], video: Any) -> dict[InputSettings, Encoded]:
    encoders = _encoders(inputs, workspace.params.rate_hz, workspace.encoding_cache.absolute())
    recording, guard = recording_of(video.parts, workspace.raw), partial(_as_listed, workspace, video.parts)
    encode = partial(encoders.encode, recording, video.content_hash, guard=guard)
    window = parse_window(video.window)
    if _in_blocks(workspace, inputs):
        return encoded_in_blocks(encode, window, recording.duration_s, workspace.params.rate_hz)
    return encode(window)


@contextmanager
def _as_listed(workspace: Workspace, parts: str) -> Iterator[None]:
    """Raise unless a video's files are, and stay, those whose hashes the cohort has. Its cache is keyed by them."""
    inspector, listed = VideoInspector(workspace.cache / "videos"), json.loads(parts)

    def status(part: dict[str, Any]) -> tuple[int, ...]:
        path = workspace.raw / part["path"]
        with suppress(OSError, InputError):
            found = path.stat()
            if inspector.inspect(path, part["info"].get("cut_short", False)).content_hash == part["content_hash"]:
                # The change time also shows a file that was swapped and put back.
                return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
        raise InputError(CHANGED.format(path))

    before = list(map(status, listed))
    yield
    for part, earlier in zip(listed, before, strict=True):
        if status(part) != earlier:
            raise InputError(CHANGED.format(workspace.raw / part["path"]))


def _of_video(inputs: Sequence[InputSettings]) -> tuple[InputSettings, ...]:
    return tuple(each for each in inputs if each.source == "video")


def count_unencoded(workspace: Workspace) -> int | None:
    """How many of the cohort's videos the `encode` stage would decode. None if they have yet to be listed."""
    if not workspace.videos.exists():
        return None
    inputs = tuple(each for own in workspace.params.stored_inputs.values() for each in own)
    return sum(not is_encoded(workspace, inputs, video) for video in pd.read_parquet(workspace.videos).itertuples())


def is_encoded(workspace: Workspace, inputs: Sequence[InputSettings], video: Any) -> bool:
    encoders = _encoders(_of_video(inputs), workspace.params.rate_hz, workspace.encoding_cache.absolute())
    recording, window = recording_of(video.parts, workspace.raw), parse_window(video.window)
    windows = block_windows(window, video.duration_s) if _in_blocks(workspace, inputs) else [window]
    return all(encoders.is_cached(recording, video.content_hash, each) for each in windows)


def _in_blocks(workspace: Workspace, inputs: Sequence[InputSettings]) -> bool:
    return workspace.windows_move and all(each.kind != "pictures" for each in inputs)


@cache
def _encoders(inputs: tuple[InputSettings, ...], rate_hz: float, folder: Path) -> CachedEncoders:
    """One for each process, so that a model is loaded once."""
    return CachedEncoders(inputs, rate_hz, folder)
