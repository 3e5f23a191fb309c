"""The time grid. Sample k is at k / rate seconds, and takes the picture and the label of that instant."""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil

import numpy as np

from surgest.core.errors import InputError
from surgest.core.timeline import TIME_TOLERANCE_S, Timeline, Window, window_until

UNLABELLED = -1
MAX_RATE_HZ = 1000


def check_rate(rate_hz: float) -> None:
    if not 0 < rate_hz <= MAX_RATE_HZ:
        raise InputError(f"the sampling rate must be above 0 and at most {MAX_RATE_HZ} a second (got {rate_hz})")


def first_sample_from(time_s: float, rate_hz: float) -> int:
    """Return the first sample at or after an instant, which is also the number of samples before it."""
    return ceil((time_s - TIME_TOLERANCE_S) * rate_hz)


def samples_between(start_s: float, end_s: float, rate_hz: float) -> range:
    """Return the samples in [start_s, end_s)."""
    return range(first_sample_from(start_s, rate_hz), first_sample_from(end_s, rate_hz))


def samples_in(window: Window, duration_s: float, rate_hz: float) -> list[range]:
    """Return the samples of each span of a window, in a recording of this length."""
    spans = (samples_between(*span, rate_hz) for span in window_until(window, duration_s))
    return [span for span in spans if span]


def window_samples(window: Window, duration_s: float, rate_hz: float) -> np.ndarray:
    return np.array([sample for span in samples_in(window, duration_s, rate_hz) for sample in span], np.int64)


def gesture_numbers(timeline: Timeline, samples: np.ndarray, rate_hz: float) -> np.ndarray:
    """Return the place in the timeline of the gesture that holds each ascending sample (n,), or UNLABELLED in a gap."""
    numbers = np.full(len(samples), UNLABELLED, dtype=np.int64)
    for number, gesture in enumerate(timeline):
        held = samples_between(gesture.start_s, gesture.end_s, rate_hz)
        first, stop = np.searchsorted(samples, [held.start, held.stop])
        numbers[first:stop] = number
    return numbers


def label_indices(timeline: Timeline, labels: Sequence[str], samples: np.ndarray, rate_hz: float) -> np.ndarray:
    """Return each ascending sample's (n,) index into `labels`, or UNLABELLED in a gap and for any other label."""
    index_of = {label: index for index, label in enumerate(labels)}
    # A gap's number, -1, picks the last entry.
    by_gesture = np.array([*(index_of.get(gesture.label, UNLABELLED) for gesture in timeline), UNLABELLED])
    return by_gesture[gesture_numbers(timeline, samples, rate_hz)]


def stretches(samples: np.ndarray) -> list[slice]:
    """Return the slices of ascending samples (n,) within which no sample is skipped."""
    edges = [0, *(np.flatnonzero(np.diff(samples) > 1) + 1).tolist(), len(samples)]
    return [slice(start, stop) for start, stop in pairwise(edges) if stop > start]


def runs_of(values: np.ndarray) -> list[tuple[int, int]]:
    """Return the rows (start, stop) of each run of equal values (n,)."""
    return list(pairwise([0, *(np.flatnonzero(np.diff(values)) + 1).tolist(), len(values)]))
