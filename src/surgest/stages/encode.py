"""Encode every video. Annotated ones have their own folder, so that adding another kind retrains nothing."""

from typing import Any

import pandas as pd

from surgest.annotations.window import parse_window
from surgest.cohort.recordings import recording_of
from surgest.encoders.cache import CachedEncoders
from surgest.errors import InputError
from surgest.ops.code_hash import code_hash
from surgest.parallel import fan_out
from surgest.workspace import Workspace, mark_folder, table_for


def run(workspace: Workspace) -> None:
    params = workspace.params
    cache = workspace.cache / "encodings"
    encoders = CachedEncoders(params.encode.encoders, params.rate_hz, cache, code_hash("surgest.encoders.cache"))
    for folder in (workspace.annotated_encodings, workspace.unannotated_encodings):
        mark_folder(folder)

    def encode(video: Any) -> str | None:
        try:
            recording = recording_of(video.parts, workspace.raw)
            encoding = encoders.encode(recording, video.content_hash, parse_window(video.window))
        except InputError as error:
            return str(error)
        folder = workspace.annotated_encodings if video.annotated else workspace.unannotated_encodings
        encoding.write(table_for(folder, video.case_id))
        return None

    # Damage inside a file shows only now. The other videos go on, and stay cached for the next run.
    videos = list(pd.read_parquet(workspace.videos).itertuples())
    if problems := set(filter(None, fan_out(encode, videos, "Encoding videos", "threads"))):
        raise InputError("\n".join(sorted(problems)))
