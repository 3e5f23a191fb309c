"""What a format of annotation files says of itself, and the timeline that its writer is handed."""

import math
from bisect import bisect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, Protocol

from surgest.annotations.marks import MODEL_LABELLED, Marks
from surgest.annotations.source import Source, Syntax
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
    # The labels that a corrector may choose from, with their display names.
    labels: Mapping[str, str]
    # The parts of its recording.
    videos: Mapping[Path, Video]
    fps: float | None = None
    # For each part, how long after the start of its file its first picture comes. A player counts that time too.
    leads_s: Sequence[float] = ()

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
        """Yield each gesture after its start and end in whole steps on a player's clock.

        Times are rounded down, so that a gesture keeps the sample at its start.
        """
        part_ends_s = list(accumulate(video.duration_s for video in self.videos.values()))
        for gesture in self.timeline:
            played_s = (
                time_s + sum(self.leads_s[: bisect(part_ends_s, time_s + nudge_s) + 1])
                for time_s, nudge_s in ((gesture.start_s, TIME_TOLERANCE_S), (gesture.end_s, -TIME_TOLERANCE_S))
            )
            start, end = (math.floor((time_s + TIME_TOLERANCE_S) * per_second) for time_s in played_s)
            if end - start < shortest:
                raise InputError(f"the gesture at {gesture.start_s:g} s is too short for steps of 1/{per_second:g} s")
            yield start, end, gesture

    def in_milliseconds(self, shortest: int = 1) -> Iterator[tuple[int, int, Gesture]]:
        return self.in_steps(1000, shortest)

    def one_video(self, program: str) -> Path | None:
        if len(self.videos) > 1:
            raise InputError(f"{program} cannot play a recording in parts; BORIS can")
        return next(iter(self.videos), None)


class Format(NamedTuple):
    # What messages call it.
    title: str
    # For each syntax that it comes in, what tells whether a file of that syntax is in this format.
    recognisers: Mapping[Syntax, Callable[[Source], object]]
    read: Callable[[Source], Marks]
    write: Callable[[Export], str] | None = None
