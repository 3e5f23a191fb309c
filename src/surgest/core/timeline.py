"""The central type: an ordered list of labelled half-open intervals in seconds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf
from typing import NamedTuple

from surgest.core.errors import InputError

# Instants closer than this are one instant. It absorbs float error and the six decimals of a timeline CSV.
TIME_TOLERANCE_S = 1e-6


class Span(NamedTuple):
    start_s: float
    end_s: float


# The ordered, disjoint spans of a recording that are under study.
Window = tuple[Span, ...]
WHOLE_RECORDING: Window = (Span(0.0, inf),)


@dataclass(frozen=True, slots=True)
class Gesture:
    """One gesture over [start_s, end_s). Only a predicted gesture has a confidence."""

    start_s: float
    end_s: float
    label: str
    confidence: float | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.start_s < self.end_s < inf:
            raise InputError(f"a gesture needs 0 <= start < end (got {self.start_s} to {self.end_s} s)")

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s


@dataclass(frozen=True, init=False)
class Timeline:
    """Gestures in time order. Neighbours with one label stay two gestures; gaps are unlabelled time."""

    gestures: tuple[Gesture, ...]

    def __init__(self, gestures: Iterable[Gesture] = ()) -> None:
        ordered = tuple(sorted(gestures, key=lambda gesture: gesture.start_s))
        for earlier, later in pairwise(ordered):
            if later.start_s < earlier.end_s - TIME_TOLERANCE_S:
                raise InputError(f"gestures overlap: {earlier} and {later}")
        object.__setattr__(self, "gestures", ordered)

    def __iter__(self) -> Iterator[Gesture]:
        return iter(self.gestures)

    def __len__(self) -> int:
        return len(self.gestures)

    def within(self, window: Iterable[Span]) -> "Timeline":
        """The gestures inside the window, cut at its edges."""
        kept = []
        for start_s, end_s in window:
            for gesture in self:
                if start_s <= gesture.start_s and gesture.end_s <= end_s:
                    kept.append(gesture)
                    continue
                cut_start_s, cut_end_s = max(start_s, gesture.start_s), min(end_s, gesture.end_s)
                if cut_end_s - cut_start_s > TIME_TOLERANCE_S:
                    kept.append(replace(gesture, start_s=cut_start_s, end_s=cut_end_s))
        return Timeline(kept)


def window_until(window: Window, end_s: float) -> Window:
    """The part of a window that lies in a recording of this length."""
    return tuple(Span(span.start_s, min(span.end_s, end_s)) for span in window if span.start_s < end_s)
