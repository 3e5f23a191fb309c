"""A timeline on its way into another program's file."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

from surgest.annotations.marks import MODEL_LABELLED
from surgest.core.errors import InputError
from surgest.core.timeline import TIME_TOLERANCE_S, Gesture, Timeline


class Video(Protocol):
    @property
    def duration_s(self) -> float: ...
    @property
    def mean_fps(self) -> float: ...


@dataclass(frozen=True)
class Export:
    name: str
    timeline: Timeline
    # With their display names: all that a corrector may choose from.
    labels: Mapping[str, str]
    # The parts of its recording.
    videos: Mapping[Path, Video]
    fps: float | None = None

    @property
    def model_labelled(self) -> bool:
        return self.timeline.origin != "person"

    @property
    def credit(self) -> str:
        return MODEL_LABELLED if self.model_labelled else "converted by surgest"

    @property
    def date(self) -> str:
        return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S")

    def in_steps(self, per_second: float, shortest: int = 1) -> Iterator[tuple[int, int, Gesture]]:
        """Times are rounded down, so that a gesture keeps the sample at its start."""
        for gesture in self.timeline:
            start, end = (
                math.floor((each + TIME_TOLERANCE_S) * per_second) for each in (gesture.start_s, gesture.end_s)
            )
            if end - start < shortest:
                raise InputError(f"the gesture at {gesture.start_s:g} s is too short for steps of 1/{per_second:g} s")
            yield start, end, gesture

    def in_milliseconds(self, shortest: int = 1) -> Iterator[tuple[int, int, Gesture]]:
        return self.in_steps(1000, shortest)

    def one_video(self, program: str) -> Path | None:
        if len(self.videos) > 1:
            raise InputError(f"{program} cannot play a recording in parts; BORIS can")
        return next(iter(self.videos), None)
