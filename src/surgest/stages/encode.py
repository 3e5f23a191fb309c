"""Encode every video. Annotated ones have their own folders, so that adding another kind retrains nothing."""

from itertools import product
from typing import Any

import pandas as pd

from surgest.annotations.window import parse_window
from surgest.cohort.recordings import recording_of
from surgest.encoders.cache import CachedEncoders, joined
from surgest.errors import InputError
from surgest.ops.code_hash import code_hash
from surgest.parallel import fan_out
from surgest.params import RECOGNISERS
from surgest.workspace import Workspace, mark_folder, table_for


def run(workspace: Workspace) -> None:
    params = workspace.params
    wanted = (*params.encode.encoders, *params.segmenter.encoders)
    encoders = CachedEncoders(wanted, params.rate_hz, workspace.encoding_cache, code_hash("surgest.encoders.cache"))
    for recogniser, annotated in product(RECOGNISERS, (True, False)):
        mark_folder(workspace.encodings(recogniser, annotated))

    def encode(video: Any) -> str | None:
        try:
            recording = recording_of(video.parts, workspace.raw)
            found = encoders.encode(recording, video.content_hash, parse_window(video.window))
        except InputError as error:
            return str(error)
        folder = workspace.encodings("frame_model", video.annotated)
        joined(found, params.encode.encoders).write(table_for(folder, video.case_id))
        for index, encoder in enumerate(params.segmenter.encoders):
            found[encoder].write(
                table_for(workspace.encodings("segmenter", video.annotated) / str(index), video.case_id)
            )
        return None

    # Damage inside a file shows only now. The other videos go on, and stay cached for the next run.
    videos = list(pd.read_parquet(workspace.videos).itertuples())
    if problems := set(filter(None, fan_out(encode, videos, "Encoding videos", "threads"))):
        raise InputError("\n".join(sorted(problems)))
