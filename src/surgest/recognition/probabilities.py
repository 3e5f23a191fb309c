"""Gesture probabilities on a time grid, and their CSV file: `time_s`, then one column for each label."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from surgest.core.errors import InputError, raise_faults
from surgest.core.grid import runs_of, stretches
from surgest.core.limits import MAX_HOURS, MAX_LABEL_LENGTH, MAX_LABELS
from surgest.core.timeline import Gesture, Timeline
from surgest.storage.user_files.sheets import read_sheet, to_csv

# This forgives rounding in a probability that another program wrote.
RANGE_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Probabilities:
    """Values (n, labels) at ascending times (n,). A row stands for the `step_s` seconds from its time."""

    times_s: np.ndarray
    values: np.ndarray
    labels: tuple[str, ...]
    step_s: float

    @classmethod
    def on_grid(
        cls, samples: np.ndarray, values: np.ndarray, labels: tuple[str, ...], rate_hz: float
    ) -> "Probabilities":
        return cls(samples / rate_hz, values, labels, 1 / rate_hz)

    @property
    def samples(self) -> np.ndarray:
        """Return each row's place on the grid, which skips where rows are missing."""
        steps = np.maximum(1, np.rint(np.diff(self.times_s) / self.step_s))
        return np.cumsum([round(self.times_s[0] / self.step_s), *steps]).astype(np.int64)

    def gestures(self, stretch: slice, segments: Iterable[tuple[int, int, int]]) -> list[Gesture]:
        """Return the gestures of (start, stop, label) in rows of a stretch, with their labels' mean probabilities."""
        values, times_s = self.values[stretch], self.times_s[stretch]
        edges_s = np.append(times_s, times_s[-1] + self.step_s).tolist()
        return [
            Gesture(edges_s[start], edges_s[stop], self.labels[label], float(values[start:stop, label].mean()))
            for start, stop, label in segments
        ]

    def likeliest_timeline(self) -> Timeline:
        """Return a gesture for each run of samples in which one label is the likeliest."""
        parts = stretches(self.samples)
        return Timeline(each for part in parts for each in self.gestures(part, likeliest_runs(self.values[part])))

    def binned(self, max_bins: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the edges in seconds (bins + 1,) and the means (bins, labels) of each unbroken stretch."""
        bin_samples = -(-len(self.times_s) // max_bins)
        for stretch in stretches(self.samples):
            times_s, values = self.times_s[stretch], self.values[stretch]
            starts = np.arange(0, len(values), bin_samples)
            means = np.add.reduceat(values, starts) / np.diff(starts, append=len(values))[:, None]
            yield np.append(times_s[starts], times_s[-1] + self.step_s), means

    def to_table(self) -> pd.DataFrame:
        table = pd.DataFrame(self.values.astype(float), columns=list(self.labels))
        return table.assign(time_s=self.times_s)[["time_s", *self.labels]]

    def to_csv(self) -> str:
        return to_csv(self.to_table(), decimals=6)


def likeliest_runs(values: np.ndarray) -> list[tuple[int, int, int]]:
    """Return (start, stop, label) of each run of rows of values (n, labels) in which one label is the likeliest."""
    labels = values.argmax(axis=1)
    return [(start, stop, int(labels[start])) for start, stop in runs_of(labels)]


def read_probabilities(path: Path | str) -> Probabilities:
    """Read a probability CSV. Its rate is taken from its times."""
    sheet = read_sheet(Path(path), ["time_s"])
    labels = tuple(column for column in sheet.cells if column != "time_s")
    if not labels or (len(sheet.cells) < 2 and not sheet.faults):
        raise InputError(f"{path}: needs time_s, one column for each label, and at least two rows")
    if len(labels) > MAX_LABELS or max(map(len, labels)) > MAX_LABEL_LENGTH:
        raise InputError(f"{path}: the limit is {MAX_LABELS:,} labels, of {MAX_LABEL_LENGTH:,} letters each")
    times_s = sheet.seconds("time_s").sort_values(kind="stable")
    time_texts = sheet.cells["time_s"].loc[times_s.index]
    sheet.add_faults(time_texts[times_s < 0], "is negative")
    sheet.add_faults(time_texts[times_s > MAX_HOURS * 3600].head(1), f"is past the limit of {MAX_HOURS} hours")
    sheet.add_faults(time_texts[times_s.diff() == 0], "appears twice; give one recording at a time")
    columns = []
    for label in labels:
        values = sheet.numbers(sheet.cells[label])
        valid = values.between(-RANGE_TOLERANCE, 1 + RANGE_TOLERANCE)
        sheet.add_faults(sheet.cells[label][~valid].head(10), "is not a probability from 0 to 1")
        columns.append(values.loc[times_s.index].to_numpy())
    raise_faults(sheet.faults)
    # It takes the mean of the ordinary steps, since times may have been rounded.
    steps_s = np.diff(times_s)
    step_s = steps_s[steps_s < 1.5 * np.quantile(steps_s, 0.5, method="lower")].mean()
    return Probabilities(times_s.to_numpy(), np.column_stack(columns), labels, float(step_s))
