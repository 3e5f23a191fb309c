"""Checking each sensor table's offset against the motion in its video."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from surgest.annotations.window import parse_window
from surgest.cohort.case_files.sensors import Sensors
from surgest.cohort.recordings import recording_of
from surgest.cohort.video_files import VideoInspector
from surgest.core.errors import Fault
from surgest.core.timeline import Span, window_until
from surgest.core.wording import counted
from surgest.runtime.parallel import fan_out
from surgest.sensors.offset import RATE_HZ, Lag, lag_behind

EXCERPT_S = 120
TOLERANCE_S = 0.5


def check_offsets(
    sensors: Sensors, cases: pd.DataFrame, videos: pd.DataFrame, raw: Path, inspector: VideoInspector
) -> Sensors:
    """Return the sensors with a fault for each case whose offset disagrees, and with a finding on all the cases."""

    def lag(video: Any) -> Lag | None:
        start_s = window_until(parse_window(video.window), video.duration_s)[0].start_s
        recording, excerpt = recording_of(video.parts, raw), Span(start_s, start_s + EXCERPT_S)
        motion = inspector.picture_motion(recording, video.content_hash, excerpt, RATE_HZ)
        return lag_behind(sensors.tables[video.case_id], motion, start_s)

    both = videos.merge(sensors.cases).merge(cases[["case_id", "file", "row", "allow_sensors_offset"]])
    if not (checked := list(both.itertuples())):
        return sensors
    lags = fan_out(lag, checked, "Checking the sensors' offsets", "threads")
    off = [
        (case, delay) for case, delay in zip(checked, lags, strict=True) if delay and abs(delay.seconds) > TOLERANCE_S
    ]
    faults = [
        Fault(
            case.file,
            case.row,
            f"by the motion in the video, the sensors' offset is {case.offset_s + delay.seconds:.1f} s, and not "
            f"{case.offset_s:g} s; put that in a column `sensors_offset_s` or, if yours is right, put yes in a column "
            "`allow_sensors_offset`",
        )
        for case, delay in off
        if not case.allow_sensors_offset
    ]
    unclear = lags.count(None)
    finding = (
        f"The sensors' offset agrees with the motion in the video for {counted(len(lags) - len(off) - unclear, 'case')}"
        f", and disagrees for {len(off)}. For {unclear}, the motion does not tell."
    )
    return replace(sensors, faults=faults, offset_findings=[finding])
