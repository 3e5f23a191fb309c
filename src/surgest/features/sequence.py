"""A timeline as the arrays that features are computed from."""

import math
from dataclasses import dataclass

import numpy as np

from surgest.core.errors import InputError
from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import TIME_TOLERANCE_S, Timeline, Window


@dataclass(frozen=True)
class GestureSequence:
    """The counted gestures of one case, as arrays (n,). Time between a window's spans is closed up."""

    labels: np.ndarray
    starts_s: np.ndarray
    ends_s: np.ndarray
    # Which span of the window each gesture is in: dwell times stay inside one.
    spans: np.ndarray
    # Which unbroken chain: n-grams and runs cross gaps, but not an excluded label or a window's edge.
    chains: np.ndarray

    @classmethod
    def of(cls, timeline: Timeline, taxonomy: Taxonomy, window: Window) -> "GestureSequence":
        index_of = {label: index for index, label in enumerate(taxonomy.gestures)}
        rows: list[tuple[float, ...]] = []
        chain = 0
        for span_index, span in enumerate(window):
            chain += 1
            shift_s = None
            for gesture in timeline.within([span]):
                if gesture.label in taxonomy.excluded:
                    chain += 1
                    continue
                if gesture.label not in index_of:
                    raise InputError(taxonomy.spellings().complaint(gesture.label))
                if shift_s is None:
                    shift_s = gesture.start_s - rows[-1][2] if rows else 0.0
                times_s = gesture.start_s - shift_s, gesture.end_s - shift_s
                rows.append((index_of[gesture.label], *times_s, span_index, chain))
        labels, starts_s, ends_s, spans, chains = np.reshape(rows, (-1, 5)).T
        return cls(labels.astype(int), starts_s, ends_s, spans.astype(int), chains.astype(int))

    @property
    def span_s(self) -> float:
        """Return the time from the first gesture's start to the last one's end, or NaN if there is none."""
        return self.ends_s[-1] - self.starts_s[0] if len(self.labels) else math.nan

    def until(self, seconds: float) -> "GestureSequence":
        """Return what happens within so long of the first gesture's start."""
        end_s = self.starts_s[0] + seconds if len(self.labels) else 0
        kept = self.starts_s < end_s - TIME_TOLERANCE_S
        ends_s = np.minimum(self.ends_s[kept], end_s)
        return GestureSequence(self.labels[kept], self.starts_s[kept], ends_s, self.spans[kept], self.chains[kept])

    def ngrams(self, n: int) -> np.ndarray:
        """Return the label indices (count, n) of every n gestures in a row within one chain."""
        positions = np.arange(len(self.labels) - n + 1)[:, None] + np.arange(n)
        return self.labels[positions[self.chains[positions[:, 0]] == self.chains[positions[:, -1]]]]

    def runs(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the label and the length, in gestures, of each run of one label."""
        starts = np.flatnonzero(np.diff(self.labels, prepend=-1) | np.diff(self.chains, prepend=-1))
        return self.labels[starts], np.diff(starts, append=len(self.labels))

    def dwells_s(self, label: int | None = None) -> np.ndarray:
        """Return the times from start to start, between neighbouring gestures or between occurrences of one label."""
        chosen = slice(None) if label is None else self.labels == label
        return np.diff(self.starts_s[chosen])[np.diff(self.spans[chosen]) == 0]
