"""How much disk and time a run will need, from a trial on one video and a few steps of training.

Run as a program in a workspace, it prints each stage's seconds as JSON.
"""

import json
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
from surgest.cohort.windows import WindowRules
from surgest.core.timeline import Span, window_until
from surgest.encoders.base import Encoder, video_encoders
from surgest.encoders.cache import CachedEncoders
from surgest.recognition.registry import FURTHER_TARGETS, GESTURE_METHODS, PHASES, RECOGNISERS, target_of
from surgest.recognition.targets import Target
from surgest.storage.scratch import scratch_folder
from surgest.workspace.checked_cohort import checked_cohort
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.encodings import is_encoded, to_encode

TRIAL_SAMPLES = 40
# The gestures' encodings lie in this machine's cache, in the stage's output, and in DVC's cache. Others, in the first.
COPIES = 3


class EncodingCost(NamedTuple):
    size_bytes: float
    # The length of the video that is not encoded yet.
    video_s: float
    seconds: float


class RunCost(NamedTuple):
    """The disk and the time that a run is expected to take."""

    # The size of the files in data/raw, which DVC copies.
    raw_bytes: int
    # The cost of encoding by stage, and the seconds of training by recogniser, where its method can tell.
    encoding: dict[str, EncodingCost]
    training: dict[str, float]

    @property
    def encoding_bytes(self) -> float:
        return sum(each.size_bytes for each in self.encoding.values())

    @property
    def video_s(self) -> float:
        return sum(each.video_s for each in self.encoding.values())

    @property
    def encoding_s(self) -> float:
        return sum(each.seconds for each in self.encoding.values())

    @property
    def training_s(self) -> float:
        return sum(self.training.values())


def run_cost(workspace: Workspace, cohort: Cohort) -> RunCost:
    params, cases = workspace.params, cohort.cases.set_index("case_id")
    videos = cohort.videos.set_index("case_id", drop=False)
    lengths_s = _window_lengths(videos)
    # A step that has yet to be found is taken to be as long as those that are annotated.
    has_step = cases["step"][videos.index].astype(bool)
    if (known := has_step & (videos["window"] != "")).any():
        lengths_s[has_step & ~known] = lengths_s[known].mean()
    inputs = list(dict.fromkeys(chain(*params.stored_inputs.values())))
    encoding = {"encode": _encoding(workspace, params.target(), inputs, to_encode(videos), lengths_s)}
    annotated_s = dict.fromkeys(GESTURE_METHODS, lengths_s[videos["annotated"]])
    whole = cohort.whole_videos.set_index("case_id", drop=False).assign(window="")
    for name in filter(params.trains, FURTHER_TARGETS):
        target, labelled = params.target(name), cohort.phases["annotated"] if name == PHASES else cohort.tracks
        read, read_s = (whole, whole["duration_s"]) if target.is_of_whole_recording else (videos, lengths_s)
        if len(labelled_s := read_s[read.index.isin(labelled)]):
            encoding[name] = _encoding(workspace, target, params.method(name).inputs, read, read_s)
            annotated_s[name] = labelled_s
    folds = cases["unit"].nunique() if params.split.folds == "each" else params.split.folds
    training_s = {name: _training_s(workspace, name, each, folds) for name, each in annotated_s.items()}
    raw_bytes = sum(path.stat().st_size for path in workspace.raw.rglob("*") if path.is_file())
    return RunCost(raw_bytes, encoding, {name: each for name, each in training_s.items() if each is not None})


def stage_seconds(workspace: Workspace) -> dict[str, float]:
    """Return how long each stage is expected to take whose time follows the cohort, by its command's arguments."""
    params = workspace.params
    cohort = checked_cohort(workspace, WindowRules(params.phase_taxonomy))
    cost = run_cost(workspace, cohort)
    seconds = {stage: each.seconds for stage, each in cost.encoding.items()}
    for name, training_s in cost.training.items():
        stage = f"train {name}" if name in RECOGNISERS else name
        seconds[stage] = seconds.get(stage, 0) + training_s
    has_gestures = bool(cohort.timelines)
    works = {"style": params.trains("style") and has_gestures, "outcome_model": bool(params.outcomes) and has_gestures}
    return seconds | {stage: 0 for stage, has_work in works.items() if not has_work}


def _window_lengths(videos: pd.DataFrame) -> pd.Series:
    windows = (window_until(parse_window(video.window), video.duration_s) for video in videos.itertuples())
    return pd.Series([sum(end_s - start_s for start_s, end_s in window) for window in windows], videos.index, float)


def _training_s(workspace: Workspace, name: str, annotated_s: pd.Series, folds: int) -> float | None:
    """Return how long a recogniser's folds and its final model take side by side, or None if its method cannot tell."""
    params = workspace.params
    if annotated_s.empty or not params.trains(name):
        return 0
    one_s = params.method(name).training_seconds((params.target(target_of(name)).rate_hz * annotated_s).tolist())
    return one_s * max(1, min(folds, len(annotated_s)) / cpu_count()) or None


def _encoding(
    workspace: Workspace, target: Target, inputs: Sequence[Encoder], videos: pd.DataFrame, lengths_s: pd.Series
) -> EncodingCost:
    """Return the cost of encoding those of the videos that are not in the cache."""
    inputs = video_encoders(inputs)
    is_new = [bool(inputs) and not is_encoded(workspace, inputs, video, target) for video in videos.itertuples()]
    if not any(is_new):
        return EncodingCost(0, 0, 0)
    new_s, longest = lengths_s[videos.index[is_new]].sum(), videos.loc[videos["duration_s"][is_new].idxmax()]
    seconds, size = _encoding_trial(workspace, inputs, longest, target.rate_hz)
    copies = 1 if target.name in FURTHER_TARGETS else COPIES
    return EncodingCost(copies * size * new_s, new_s, seconds * new_s / cpu_count())


def _encoding_trial(
    workspace: Workspace, inputs: Sequence[Encoder], video: pd.Series, rate_hz: float
) -> tuple[float, float]:
    """Return the processor's seconds and the bytes that encoding takes for each second of video."""
    recording = recording_of(video["parts"], workspace.raw)
    length_s = min(TRIAL_SAMPLES / rate_hz, recording.duration_s)
    # A recording often begins with a still picture, which costs nothing.
    start_s = (recording.duration_s - length_s) // 2
    workspace.cache.mkdir(parents=True, exist_ok=True)
    with scratch_folder(workspace.cache) as scratch:
        encoders = CachedEncoders(inputs, rate_hz, scratch)
        encoders.encode(recording, "loading", (Span(0, 1 / rate_hz),))
        start = time.process_time()
        encoders.encode(recording, "trial", (Span(start_s, start_s + length_s),))
        seconds = time.process_time() - start
        return seconds / length_s, sum(path.stat().st_size for path in Path(scratch, "trial").iterdir()) / length_s


if __name__ == "__main__":
    print(json.dumps(stage_seconds(Workspace("."))))
