"""Encode every video. Annotated ones have their own folders, so that adding another kind retrains nothing."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product

import pandas as pd
from pydantic import TypeAdapter

from surgest.core.errors import InputError
from surgest.encoders.settings import ImageSettings, InputSettings, VideoSettings
from surgest.ops.ray.jobs import run_jobs
from surgest.storage.hashing import hash_values
from surgest.workspace.digests import write_digest
from surgest.workspace.paths import Workspace, mark_folder
from surgest.workspace.tables.encodings import encode_recording
from surgest.workspace.tables.records import recordings, sensor_channels
from surgest.workspace.tables.stored_encodings import hash_encoded, store_encoded


def run(workspace: Workspace) -> None:
    encode_videos(workspace, TypeAdapter(dict[str, list[InputSettings]]).validate_json(workspace.inputs.read_bytes()))


def encode_videos(workspace: Workspace, inputs: Mapping[str, Sequence[InputSettings]]) -> None:
    for recogniser, annotated in product(inputs, (True, False)):
        mark_folder(workspace.encodings(recogniser, annotated))
    # What a killed run was writing, also on another node or in a folder that no case needs any more.
    for path in workspace.encoding_cache.glob("*/*.partial"):
        path.unlink()
    videos = [case for _, case in recordings(workspace).iterrows()] if any(inputs.values()) else []
    runs_models = any(isinstance(each, ImageSettings | VideoSettings) for own in inputs.values() for each in own)
    # Damage inside a file shows only now. The other videos go on, and stay cached for the next run.
    work = partial(_encode, workspace, inputs)
    problems = run_jobs(workspace, work, videos, "Encoding videos", in_threads=True, needs_gpu=runs_models)
    if any(problems):
        raise InputError("\n".join(sorted(set(filter(None, problems)))))
    training = [video.case_id for video in videos if video.annotated and not video.holdout]
    for name, own in inputs.items():
        digest = hash_encoded(workspace.encodings(name, True), own, training)
        if workspace.params.trains(name) and workspace.params.method(name).reads_unannotated:
            others = [video.case_id for video in videos if not (video.annotated or video.holdout)]
            digest += hash_encoded(workspace.encodings(name, False), own, others)
        if any(each.source == "sensors" for each in own):
            digest += hash_values(sensor_channels(workspace))
        write_digest(workspace, f"encodings/{name}", digest)


def _encode(workspace: Workspace, inputs: Mapping[str, Sequence[InputSettings]], video: pd.Series) -> str | None:
    try:
        found = encode_recording(workspace, [each for own in inputs.values() for each in own], video)
    except InputError as error:
        return str(error)
    for recogniser, own in inputs.items():
        for each in (each for each in own if video[f"has_{each.source}"]):
            store_encoded(found[each], workspace.encodings(recogniser, video.annotated), each, video.case_id)
    return None
