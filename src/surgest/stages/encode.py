"""Encode every video. Annotated ones have their own folders, so that adding another kind retrains nothing."""

from functools import partial
from itertools import product

import pandas as pd

from surgest.core.errors import InputError
from surgest.encoders.cache import joined
from surgest.ops.jobs import run_jobs
from surgest.workspace.encodings import encode_video, store_encoded
from surgest.workspace.params import RECOGNISERS
from surgest.workspace.paths import Workspace, mark_folder


def run(workspace: Workspace) -> None:
    for recogniser, annotated in product(RECOGNISERS, (True, False)):
        mark_folder(workspace.encodings(recogniser, annotated))
    # What a killed run was writing.
    for path in workspace.encoding_cache.glob("*/*.partial"):
        path.unlink()
    videos = [video for _, video in pd.read_parquet(workspace.videos).iterrows()]
    inputs = (*workspace.params.frame_inputs, *workspace.params.segmenter.inputs)
    runs_models = any(each.kind not in ("flow", "pictures") for each in inputs)
    # Damage inside a file shows only now. The other videos go on, and stay cached for the next run.
    work = partial(_encode, workspace)
    problems = run_jobs(workspace, work, videos, "Encoding videos", in_threads=True, needs_gpu=runs_models)
    if any(problems):
        raise InputError("\n".join(sorted(set(filter(None, problems)))))


def _encode(workspace: Workspace, video: pd.Series) -> str | None:
    params = workspace.params
    try:
        found = encode_video(workspace, (*params.frame_inputs, *params.segmenter.inputs), video)
    except InputError as error:
        return str(error)
    store_encoded(
        joined(found, params.frame_inputs), workspace.encodings("frame_model", video.annotated), video.case_id
    )
    for index, each in enumerate(params.segmenter.inputs):
        store_encoded(found[each], workspace.encodings("segmenter", video.annotated) / str(index), video.case_id)
    return None
