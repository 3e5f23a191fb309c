"""A case's sensor readings, and their values at any instants."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from surgest.storage.files import atomic_write

FORMAT_VERSION = 1
# Readings are interpolated over a gap of so many seconds or so many usual steps, whichever is longer.
MAX_BRIDGED_S, MAX_BRIDGED_STEPS = 0.5, 2.5


@dataclass(frozen=True)
class SensorTable:
    """Values (n, channels) at ascending times (n,). NaN is a reading that is missing."""

    times_s: np.ndarray
    values: np.ndarray
    channels: tuple[str, ...]

    @classmethod
    def read(cls, path: Path) -> Self:
        table = pd.read_parquet(path)
        return cls(table.index.to_numpy(), table.to_numpy(np.float32), tuple(table))

    def write(self, path: Path) -> None:
        table = pd.DataFrame(self.values, self.times_s, list(self.channels))
        table.attrs["format_version"] = FORMAT_VERSION
        with atomic_write(path) as partial:
            table.to_parquet(partial)

    @cached_property
    def step_s(self) -> float:
        return float(np.median(np.diff(self.times_s)))

    @property
    def end_s(self) -> float:
        return float(self.times_s[-1] + self.step_s)

    @property
    def longest_bridged_s(self) -> float:
        return max(MAX_BRIDGED_S, MAX_BRIDGED_STEPS * self.step_s)

    def with_channels(self, channels: Sequence[str]) -> Self:
        """Return the table with these channels, in this order. One that it lacks has no readings."""
        values = pd.DataFrame(self.values, columns=list(self.channels)).reindex(columns=list(channels))
        return replace(self, values=values.to_numpy(np.float32), channels=tuple(channels))

    def at(self, times_s: np.ndarray, width_s: float) -> np.ndarray:
        """Return the means (times, channels) over `width_s` around each instant, or NaN where a channel has a gap."""
        count = max(1, round(width_s / self.step_s))
        instants_s = times_s[:, None] + width_s * ((np.arange(count) + 0.5) / count - 0.5)
        means = np.full((len(times_s), len(self.channels)), np.nan)
        for column, values in enumerate(self.values.T):
            if (known := ~np.isnan(values)).any():
                covered = self._covered(self.times_s[known], times_s)
                means[covered, column] = np.interp(instants_s[covered], self.times_s[known], values[known]).mean(axis=1)
        return means

    def _covered(self, read_s: np.ndarray, times_s: np.ndarray) -> np.ndarray:
        edges_s, places = np.r_[-np.inf, read_s, np.inf], read_s.searchsorted(times_s)
        since_s, until_s = times_s - edges_s[places], edges_s[places + 1] - times_s
        return (since_s + until_s <= self.longest_bridged_s) | (np.minimum(since_s, until_s) <= 1.5 * self.step_s)
