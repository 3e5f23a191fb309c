"""Encode every video. Annotated ones have their own folders, so that adding another kind retrains nothing."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain, product

import pandas as pd
from pydantic import TypeAdapter

from surgest.core.errors import InputError
from surgest.encoders.base import Encoder, sources_lacking
from surgest.encoders.registry import AnyInput
from surgest.ops.ray.jobs import run_jobs
from surgest.workspace.digests import write_digest
from surgest.workspace.paths import Workspace, mark_folder
from surgest.workspace.tables.encodings import encode_recording, to_encode
from surgest.workspace.tables.records import recordings, sensor_channels
from surgest.workspace.tables.stored_encodings import hash_encoded, store_encoded


def run(workspace: Workspace) -> None:
    """Store the output of each recogniser's inputs for every case, and a digest of what it trains on."""
    inputs = TypeAdapter(dict[str, list[AnyInput]]).validate_json(workspace.inputs.read_bytes())
    channels = sensor_channels(workspace)
    inputs = {name: [encoder.with_channels(channels) for encoder in encoders] for name, encoders in inputs.items()}
    for recogniser, annotated in product(inputs, (True, False)):
        mark_folder(workspace.encodings(recogniser, annotated))
    # A killed run leaves these, also on another node or in a folder that no case needs any more.
    for path in workspace.encoding_cache.glob("*/*.partial"):
        path.unlink()
    videos = [case for _, case in to_encode(recordings(workspace)).iterrows()] if any(inputs.values()) else []
    needs_gpu = any(encoder.needs_gpu for encoder in chain(*inputs.values()))
    # Damage inside a file shows only now. The other videos go on, and stay cached for the next run.
    work = partial(_encode, workspace, inputs)
    problems = run_jobs(workspace, work, videos, "Encoding videos", in_threads=True, needs_gpu=needs_gpu)
    if any(problems):
        raise InputError("\n".join(sorted(set(filter(None, problems)))))
    training = [video.case_id for video in videos if video.annotated and not video.holdout]
    for name, encoders in inputs.items():
        digest = hash_encoded(workspace.encodings(name, True), encoders, training)
        if workspace.params.trains(name) and workspace.params.method(name).reads_unannotated:
            others = [video.case_id for video in videos if not (video.annotated or video.holdout)]
            digest += hash_encoded(workspace.encodings(name, False), encoders, others)
        write_digest(workspace, f"encodings/{name}", digest)


def _encode(workspace: Workspace, inputs: Mapping[str, Sequence[Encoder]], video: pd.Series) -> str | None:
    """Store the outputs for one case, or return what is wrong with its files."""
    try:
        outputs = encode_recording(workspace, list(chain(*inputs.values())), video)
    except InputError as error:
        return str(error)
    for recogniser, encoders in inputs.items():
        for encoder in encoders:
            if not sources_lacking([encoder], video):
                store_encoded(
                    outputs[encoder], workspace.encodings(recogniser, video.annotated), encoder, video.case_id
                )
    return None
