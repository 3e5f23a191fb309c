"""Checking each sensor table's offset against the motion in its video."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from surgest.annotations.window import parse_window
from surgest.cohort.recordings import recording_of
from surgest.cohort.validation import Cohort
from surgest.core.names import counted
from surgest.core.parallel import fan_out
from surgest.core.timeline import Span, window_until
from surgest.sensors.offset import RATE_HZ, Lag, lag_behind
from surgest.video.recording import Scaler

EXCERPT_S = 120
SIZE = 80, 60
TOLERANCE_S = 0.5


def check_offsets(cohort: Cohort, raw: Path) -> tuple[list[str], list[str]]:
    """A finding on all the cases that have both, and a warning for each whose offset disagrees."""

    def lag(video: Any) -> Lag | None:
        recording = recording_of(video.parts, raw)
        start_s = window_until(parse_window(video.window), video.duration_s)[0].start_s
        scale, excerpt = Scaler(*SIZE, "gray", recording.crop), (Span(start_s, start_s + EXCERPT_S),)
        pictures = (scale(frame).astype(np.float32) for _, frame in recording.sample(RATE_HZ, excerpt))
        motion = np.array([abs(later - earlier).mean() for earlier, later in pairwise(pictures)])
        return lag_behind(cohort.sensors.tables[video.case_id], motion, start_s)

    if not (videos := list(cohort.videos.merge(cohort.sensors.cases).itertuples())):
        return [], []
    lags = fan_out(lag, videos, "Checking the sensors' offsets", "threads")
    warnings = [
        f"{video.case_id}: by their motion, its sensors' offset is {video.offset_s + found.seconds:.1f} s, and not "
        f"{video.offset_s:g} s. Check that, and put it in a column `sensors_offset_s`."
        for video, found in zip(videos, lags, strict=True)
        if found and abs(found.seconds) > TOLERANCE_S
    ]
    unclear = lags.count(None)
    agreeing = counted(len(videos) - len(warnings) - unclear, "case")
    finding = (
        f"The sensors' offset agrees with the motion in the video for {agreeing}, "
        f"and disagrees for {len(warnings)}. For {unclear}, the motion does not tell."
    )
    return [finding], warnings
