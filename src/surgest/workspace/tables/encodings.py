"""Encoding the cases of a workspace. What is made of a video is kept in this machine's cache."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from surgest.annotations.window import parse_window
from surgest.cohort.recordings import recording_of
from surgest.cohort.video_files import VideoInspector
from surgest.core.errors import InputError
from surgest.encoders.base import Encoder, encode_sources, sources_lacking, video_encoders
from surgest.encoders.blocks import block_windows, encoded_in_blocks
from surgest.encoders.cache import CachedEncoders
from surgest.encoders.encoding import Encoded, Encoding
from surgest.recognition.registry import PHASES
from surgest.recognition.targets import Target
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.records import load_sensors, recordings

CHANGED = "{}: has changed or gone since the cohort was checked, so it is not encoded; run the pipeline again"


def encode_recording(
    workspace: Workspace,
    inputs: Sequence[Encoder],
    case: Any,
    target: Target | None = None,
    given: Mapping[str, Mapping[str, object]] | None = None,
) -> dict[Encoder, Encoded]:
    """Return each input's output for a case, given its row of `recordings`, at the rate of a target or the gestures.

    `given` has sources by their name and then by case id, in place of any that are stored.
    """
    target, given = target or workspace.params.target(), given or {}
    stored: dict[str, Callable[[], object]] = {
        "video": lambda: cache(partial(_encode_video, workspace, video_encoders(inputs), case, target)),
        "sensors": lambda: load_sensors(workspace)[case.case_id],
    }
    present = {each.source for each in inputs} - sources_lacking(inputs, case)
    sources = {name: given[name][case.case_id] if name in given else stored[name]() for name in present}
    return encode_sources(inputs, sources, parse_window(case.window), case.duration_s, target.rate_hz)


def encode_case(workspace: Workspace, inputs: Sequence[Encoder], case_id: str) -> list[Encoded]:
    (case,) = recordings(workspace).query("case_id == @case_id").itertuples()
    outputs = encode_recording(workspace, inputs, case)
    return [outputs[each] for each in inputs]


def _encode_video(
    workspace: Workspace, inputs: tuple[Encoder, ...], video: Any, target: Target
) -> dict[Encoder, Encoded]:
    encoders = _encoders(inputs, target.rate_hz, workspace.encoding_cache.absolute())
    recording, guard = recording_of(video.parts, workspace.raw), partial(_as_listed, workspace, video.parts)
    encode = partial(encoders.encode, recording, video.content_hash, guard=guard)
    window = parse_window(video.window)
    if _in_blocks(workspace, inputs, target):
        return encoded_in_blocks(encode, window, recording.duration_s, target.rate_hz)
    return encode(window)


@contextmanager
def _as_listed(workspace: Workspace, parts: str) -> Iterator[None]:
    """Raise unless a video's files are, and stay, those whose hashes the cohort has. Its cache is keyed by them."""
    inspector, listed = VideoInspector(workspace.cache / "videos"), json.loads(parts)

    def status(part: dict[str, Any]) -> tuple[int, ...]:
        path = workspace.raw / part["path"]
        with suppress(OSError, InputError):
            file = path.stat()
            if inspector.inspect(path, part["info"].get("cut_short", False)).content_hash == part["content_hash"]:
                # The change time also shows a file that was swapped and put back.
                return file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns
        raise InputError(CHANGED.format(path))

    before = list(map(status, listed))
    yield
    for part, earlier in zip(listed, before, strict=True):
        if status(part) != earlier:
            raise InputError(CHANGED.format(workspace.raw / part["path"]))


def to_encode(videos: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that are encoded for the gestures. With no annotation nothing can learn them, so none is."""
    return videos[: None if videos["annotated"].any() else 0]


def count_unencoded(workspace: Workspace) -> int | None:
    """Return how many videos the `encode` stage would decode, or None if they have yet to be listed."""
    if not workspace.videos.exists():
        return None
    inputs = tuple(each for inputs in workspace.params.stored_inputs.values() for each in inputs)
    return sum(
        not is_encoded(workspace, inputs, video) for video in to_encode(pd.read_parquet(workspace.videos)).itertuples()
    )


def is_encoded(workspace: Workspace, inputs: Sequence[Encoder], video: Any, target: Target | None = None) -> bool:
    target = target or workspace.params.target()
    encoders = _encoders(video_encoders(inputs), target.rate_hz, workspace.encoding_cache.absolute())
    recording, window = recording_of(video.parts, workspace.raw), parse_window(video.window)
    windows = block_windows(window, video.duration_s) if _in_blocks(workspace, inputs, target) else [window]
    return all(encoders.is_cached(recording, video.content_hash, each) for each in windows)


def _in_blocks(workspace: Workspace, inputs: Sequence[Encoder], target: Target) -> bool:
    """Return whether videos are encoded in fixed blocks, since a window shifts when the phase model trains again."""
    windows_move = workspace.params.trains(PHASES) and not target.is_of_whole_recording
    # Only vectors can be cut from blocks and joined.
    return windows_move and all(each.stored_as is Encoding for each in inputs)


@cache
def _encoders(inputs: tuple[Encoder, ...], rate_hz: float, folder: Path) -> CachedEncoders:
    """Return the same encoders to every caller in this process, so that a model is loaded once."""
    return CachedEncoders(inputs, rate_hz, folder)
