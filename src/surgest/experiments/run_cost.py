"""How much disk and time a run will need, from a trial on one video and a few steps of training."""

import time
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from joblib import cpu_count

from surgest.annotations.window import parse_window
from surgest.cohort.checks import Cohort
from surgest.cohort.recordings import recording_of
from surgest.core.timeline import Span, window_until
from surgest.encoders.base import Encoder, video_encoders
from surgest.encoders.cache import CachedEncoders
from surgest.recognition.registry import GESTURE_METHODS, PHASES
from surgest.recognition.targets import Target
from surgest.storage.scratch import scratch_folder
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.encodings import is_encoded, to_encode

TRIAL_SAMPLES = 64
# Encodings lie in this machine's cache, in the stage's output, and in DVC's cache.
COPIES = 3


class RunCost(NamedTuple):
    """The disk and the time that a run is expected to take."""

    # The size of the files in data/raw, which DVC copies.
    raw_bytes: int
    encoding_bytes: float
    # The length of the video that is not encoded yet.
    video_s: float
    encoding_s: float
    training_s: float


def run_cost(workspace: Workspace, cohort: Cohort) -> RunCost:
    params, cases = workspace.params, cohort.cases.set_index("case_id")
    videos = cohort.videos.set_index("case_id", drop=False)
    lengths_s = _window_lengths(videos)
    # A step that has yet to be found is taken to be as long as those that are annotated.
    has_step = cases["step"][videos.index].astype(bool)
    if (known := has_step & (videos["window"] != "")).any():
        lengths_s[has_step & ~known] = lengths_s[known].mean()
    inputs = video_encoders(dict.fromkeys(chain(*params.stored_inputs.values())))
    names = [name for name in GESTURE_METHODS if params.trains(name)]
    jobs = [(params.target(), inputs, names, to_encode(videos), lengths_s)]
    if params.trains(PHASES):
        whole = cohort.whole_videos.set_index("case_id", drop=False).assign(window="")
        whole["annotated"] = whole.index.isin(cohort.phases["annotated"])
        jobs.append(
            (params.target(PHASES), video_encoders(params.method(PHASES).inputs), [PHASES], whole, whole["duration_s"])
        )
    models = 1 + (cases["unit"].nunique() if params.split.folds == "each" else params.split.folds)
    raw_bytes = sum(path.stat().st_size for path in workspace.raw.rglob("*") if path.is_file())
    return RunCost(raw_bytes, *map(sum, zip(*(_cost(workspace, *job, models) for job in jobs), strict=True)))


def _window_lengths(videos: pd.DataFrame) -> pd.Series:
    windows = (window_until(parse_window(video.window), video.duration_s) for video in videos.itertuples())
    return pd.Series([sum(end_s - start_s for start_s, end_s in window) for window in windows], videos.index, float)


def _cost(
    workspace: Workspace,
    target: Target,
    inputs: Sequence[Encoder],
    names: Sequence[str],
    videos: pd.DataFrame,
    lengths_s: pd.Series,
    models: int,
) -> tuple[float, float, float, float]:
    """Return the fields of `RunCost` after the first, for the recognisers of these names."""
    if videos.empty or not inputs:
        return 0, 0, 0, 0
    rate_hz, longest = target.rate_hz, videos.loc[videos["duration_s"].idxmax()]
    new_s = sum(
        lengths_s[video.case_id] for video in videos.itertuples() if not is_encoded(workspace, inputs, video, target)
    )
    seconds, size = _encoding_trial(workspace, inputs, longest, rate_hz) if new_s else (0, 0)
    samples = (rate_hz * lengths_s[videos["annotated"]]).tolist()
    one_of_each_s = sum(workspace.params.method(name).training_seconds(samples) for name in names) if samples else 0
    return COPIES * size * new_s, new_s, seconds * new_s, one_of_each_s * max(1, (models - 1) / cpu_count())


def _encoding_trial(
    workspace: Workspace, inputs: Sequence[Encoder], video: pd.Series, rate_hz: float
) -> tuple[float, float]:
    """Return the seconds and the bytes that encoding takes for each second of video."""
    recording = recording_of(video["parts"], workspace.raw)
    length_s = min(TRIAL_SAMPLES / rate_hz, recording.duration_s)
    workspace.cache.mkdir(parents=True, exist_ok=True)
    with scratch_folder(workspace.cache) as scratch:
        encoders = CachedEncoders(inputs, rate_hz, scratch)
        encoders.encode(recording, "loading", (Span(0, 1 / rate_hz),))
        start = time.process_time()
        encoders.encode(recording, "trial", (Span(0, length_s),))
        seconds = (time.process_time() - start) / cpu_count()
        return seconds / length_s, sum(path.stat().st_size for path in Path(scratch, "trial").iterdir()) / length_s
