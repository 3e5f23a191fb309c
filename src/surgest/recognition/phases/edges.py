"""The edges between predicted phases, each with the times between which it may lie."""

from collections.abc import Collection, Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from surgest.core.timeline import TIME_TOLERANCE_S, Span, Timeline
from surgest.recognition.probabilities import Probabilities

# The chance that an edge lies before its interval, and the chance that it lies after it.
TAIL = 0.05


class PhaseEdge(NamedTuple):
    """The moment at which the phase `before` gives way to the phase `after`, and its 90 % interval."""

    time_s: float
    earliest_s: float
    latest_s: float
    before: str
    after: str

    @property
    def interval(self) -> Span:
        return Span(self.earliest_s, self.latest_s)


def phase_edges(probabilities: Probabilities, timeline: Timeline) -> list[PhaseEdge]:
    """Return the edges of a timeline that was decoded from these probabilities.

    An interval begins where the later phases become possible, and ends where the earlier ones stop being so.
    """
    labels, edges = [each.label for each in timeline], []
    times_s = np.append(probabilities.times_s, probabilities.times_s[-1] + probabilities.step_s)

    def is_possible(phases: Collection[str]) -> np.ndarray:
        return probabilities.values[:, np.isin(probabilities.labels, list(phases))].sum(axis=1) >= TAIL

    for place, (before, after) in enumerate(pairwise(timeline), start=1):
        earlier, later = set(labels[:place]), set(labels[place:])
        row = int(times_s.searchsorted(after.start_s - TIME_TOLERANCE_S))
        # A phase that lies on both sides tells nothing, unless the edge is its own.
        first = row - _leading(is_possible(later - earlier | {after.label})[:row][::-1])
        last = row + _leading(is_possible(earlier - later | {before.label})[row:])
        # The edge itself lies anywhere between two samples.
        earliest_s, latest_s = float(times_s[max(0, first - 1)]), float(times_s[last])
        edges.append(PhaseEdge(after.start_s, earliest_s, latest_s, before.label, after.label))
    return edges


def interval_at(edges: Iterable[PhaseEdge], time_s: float) -> Span:
    """Return the interval of the edge at this time. A recording's own start or end has none but that time."""
    at_time = (each for each in edges if abs(each.time_s - time_s) <= TIME_TOLERANCE_S)
    return next((each.interval for each in at_time), Span(time_s, time_s))


def edges_table(edges: Iterable[PhaseEdge]) -> pd.DataFrame:
    return pd.DataFrame(edges, columns=list(PhaseEdge._fields))


def _leading(holds: np.ndarray) -> int:
    """Return for how many rows from the first something holds."""
    return int(np.append(holds, False).argmin())
