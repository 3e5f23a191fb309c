"""Motion metrics of the instruments whose positions a sensor table has, for a case and for each gesture."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from surgest.core.grid import samples_between
from surgest.core.timeline import Span, Timeline, Window
from surgest.sensors.channels import positions
from surgest.sensors.table import SensorTable

PREFIX, DURING = "motion_", "_during_"
# Every table is brought to one rate and smoothed alike, since noise lengthens a path and a faster table has more.
RATE_HZ, SMOOTHING_S = 10, 0.1
IDLE_BELOW_M_S = 0.005
# A movement begins where the speed rises through this.
MOVING_ABOVE_M_S = 0.015
MIN_COVER = 0.9
MIN_SAMPLES = 5


class _Motion:
    """The speeds and jerks (n, instruments) of a case at `RATE_HZ`, which are NaN in gaps."""

    def __init__(self, table: SensorTable, columns: Sequence[Sequence[int]], window: Window) -> None:
        samples = samples_between(window[0].start_s, window[-1].end_s, RATE_HZ)
        axes_table = table.with_channels([table.channels[column] for axes in columns for column in axes])
        times_s, self._first = np.arange(samples.start, samples.stop + 2) / RATE_HZ, samples.start
        read = pd.DataFrame(axes_table.at(times_s, 1 / RATE_HZ))
        # Gaps are bridged for the filters alone, which would otherwise widen them.
        places = read.interpolate(limit_direction="both").to_numpy().reshape(len(times_s), -1, 3)
        places = gaussian_filter1d(places, SMOOTHING_S * RATE_HZ, axis=0, mode="nearest")
        velocities = np.gradient(places, 1 / RATE_HZ, axis=0)
        jerks = np.gradient(np.gradient(velocities, 1 / RATE_HZ, axis=0), 1 / RATE_HZ, axis=0)
        self._speeds, self._squared_jerks = np.linalg.norm(velocities, axis=2), np.square(jerks).sum(axis=2)
        self._speeds[read.isna().to_numpy().reshape(places.shape).any(axis=2)] = np.nan

    def metrics(self, spans: Sequence[Span], instruments: slice = slice(None)) -> dict[str, float]:
        """Return the metrics over all the spans. Each is NaN where over a tenth of that time has no readings."""
        parts = [self._rows(span) for span in spans]
        speeds = np.concatenate([self._speeds[rows, instruments] for rows in [*parts, slice(0)]])
        length_s, known = sum(end_s - start_s for start_s, end_s in spans), speeds[~np.isnan(speeds).any(axis=1)]
        if not len(known) or len(known) < MIN_COVER * len(speeds):
            return dict.fromkeys(("path", "speed", "smoothness", "idle_time", "idle_share", "movements"), math.nan)
        idle = float((known < IDLE_BELOW_M_S).all(axis=1).mean())
        smoothness = [each for rows in parts if not math.isnan(each := self._smoothness(rows, instruments))]
        return {
            "path": float(known.mean(axis=0).sum() * length_s),
            "speed": float(known.mean()),
            "smoothness": float(np.mean(smoothness)) if smoothness else math.nan,
            "idle_time": idle * length_s,
            "idle_share": idle,
            "movements": float((np.diff(1 * (known > MOVING_ABOVE_M_S), axis=0, prepend=0) > 0).sum()),
        }

    def _smoothness(self, rows: slice, instruments: slice) -> float:
        """Return the log dimensionless jerk (Hogan and Sternad 2009) over the path of these instruments together."""
        speeds, jerks = self._speeds[rows, instruments].sum(axis=1), self._squared_jerks[rows, instruments].sum(axis=1)
        known, length_s = ~np.isnan(jerks + speeds), len(speeds) / RATE_HZ
        if known.sum() < MIN_SAMPLES or not (speeds[known].any() and jerks[known].any()):
            return math.nan
        return -math.log(jerks[known].mean() * length_s**6 / (speeds[known].mean() * length_s) ** 2)

    def _rows(self, span: Span) -> slice:
        samples = samples_between(*span, RATE_HZ)
        return slice(samples.start - self._first, samples.stop - self._first)


def motion_features(
    table: SensorTable, timeline: Timeline, labels: Sequence[str], window: Window
) -> Iterator[tuple[str, float]]:
    """Yield each feature's name and value over a finite window. There are none unless an instrument has x, y and z."""
    if not (instruments := positions(table.channels)) or not window:
        return
    motion, names = _Motion(table, list(instruments.values()), window), list(instruments)
    hands = [place for side in ("left", "right") for place, name in enumerate(names) if side in name.split("_")]
    hands = hands if len(hands) == 2 else [0, 1] if len(names) == 2 else []

    def together(spans: Sequence[Span]) -> dict[str, float]:
        paths = sorted(motion.metrics(spans, slice(hand, hand + 1))["path"] for hand in hands)
        return motion.metrics(spans) | ({"balance": paths[0] / paths[1] if paths[1] else math.nan} if hands else {})

    yield from _named(together(window), "")
    for place, name in enumerate(names if len(names) > 1 else ()):
        yield from _named(motion.metrics(window, slice(place, place + 1)), f"_of_{name}")
    inside = timeline.within(window)
    for label in labels:
        yield from _named(
            together([Span(each.start_s, each.end_s) for each in inside if each.label == label]), DURING + label
        )


def _named(metrics: Mapping[str, float], ending: str) -> Iterator[tuple[str, float]]:
    return ((f"{PREFIX}{name}{ending}", value) for name, value in metrics.items())
