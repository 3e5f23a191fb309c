"""From a file's readings to a case's: on the video's clock, in metres, with the wanted channels and its flaws named."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from surgest.core.errors import InputError
from surgest.core.timeline import Window
from surgest.core.wording import listed
from surgest.sensors.channels import METRES, channel_of, is_length, positions
from surgest.sensors.reading import Readings
from surgest.sensors.table import SensorTable

# The standard deviation of an instrument's position lies far inside these, in metres.
MIN_SPREAD_M, MAX_SPREAD_M = 0.0002, 0.4
MIN_COVER = 0.9


def spreads_of(table: SensorTable) -> pd.Series:
    """Return each channel's standard deviation. It is 0 for one that never changes, or has no readings."""
    columns = pd.DataFrame(table.values, columns=list(table.channels))
    return pd.Series(
        {name: column.astype(float).std() if column.max() > column.min() else 0.0 for name, column in columns.items()}
    )


def usual_channels(spreads: Collection[pd.Series]) -> tuple[str, ...]:
    """Return the channels that vary in at least half of these tables, in the order of their names."""
    counts = Counter(name for of_table in spreads for name in of_table.index[of_table > 0])
    return tuple(sorted(name for name, count in counts.items() if 2 * count >= len(spreads)))


def standardised(path: Path, readings: Readings, offset_s: float, length_unit: str, unit_option: str) -> SensorTable:
    """Return the readings in metres and on the video's clock. `unit_option` is how this user states the unit."""
    table, channels = readings.table, [channel_of(header) for header in readings.table.channels]
    names = tuple(each.name for each in channels)
    lengths = {*filter(is_length, names), *(names[place] for axes in positions(names).values() for place in axes)}
    factors = [each.factor or (METRES[length_unit] if each.name in lengths else 1) for each in channels]
    scaled = SensorTable(table.times_s + offset_s, table.values * np.array(factors, np.float32), names)
    spreads = spreads_of(scaled).to_numpy()
    # It goes by the instrument that moves most, since another may be parked.
    spread_m = max((float(np.linalg.norm(spreads[axes])) for axes in positions(names).values()), default=0)
    if spread_m and not MIN_SPREAD_M < spread_m < MAX_SPREAD_M:
        raise InputError(
            f"{path}, from row {readings.rows[0]}: its positions would vary by {spread_m:.2g} metres, so they are not "
            f"in {length_unit}. State the unit in their headers, as in left_x_mm, or with {unit_option}"
        )
    return scaled


def with_usable_channels(
    path: Path, table: SensorTable, rows: np.ndarray, channels: Sequence[str], notes: list[str]
) -> SensorTable:
    """Return the table with these channels. A dead one is made missing, or it would pass for a resting instrument."""
    spreads = spreads_of(table)
    missing = [name for name in channels if name not in spreads]
    dead = [name for name in channels if spreads.get(name) == 0]
    flaws = {
        f"lacks {listed(missing)}": missing,
        f"has no change in {listed(dead)} from row {rows[0]} to its end": dead,
    }
    told = " and ".join(flaw for flaw, names in flaws.items() if names)
    if 2 * len(missing + dead) > len(channels):
        raise InputError(f"{path}: {told}, which leaves fewer than half of the {len(channels)} channels in use")
    notes += [f"{path}: {told}; those are taken to be missing"] if told else []
    chosen = table.with_channels(channels)
    return replace(chosen, values=np.where(np.isin(channels, dead), np.nan, chosen.values).astype(np.float32))


def covered_share(table: SensorTable, window: Window) -> float:
    """Return the share of a finite window that lies between the table's first and last readings."""
    covered_s = sum(max(0, min(end_s, table.end_s) - max(start_s, table.times_s[0])) for start_s, end_s in window)
    return covered_s / sum(end_s - start_s for start_s, end_s in window) if window else 0.0


def gap_notes(path: Path, table: SensorTable, rows: np.ndarray, window: Window) -> list[str]:
    """Return notes on the parts of a finite window that have no readings."""
    notes = []
    if (share := covered_share(table, window)) < MIN_COVER:
        notes.append(
            f"{path}, rows {rows[0]} to {rows[-1]}: run from {table.times_s[0]:.1f} to {table.end_s:.1f} s, which is "
            f"{share:.0%} of the case's {window[0].start_s:g} to {window[-1].end_s:.1f} s; the rest has no readings"
        )
    gaps: dict[tuple[int, float], list[str]] = {}
    for name, values in zip(table.channels, table.values.T, strict=True):
        if len(known := np.flatnonzero(~np.isnan(values))):
            steps_s = np.diff(np.r_[table.times_s[0], table.times_s[known], table.times_s[-1]])
            for place in np.flatnonzero(steps_s > table.longest_bridged_s):
                gaps.setdefault((rows[known[place - 1] if place else 0], steps_s[place]), []).append(name)
    if gaps:
        (row, length_s), names = max(gaps.items(), key=lambda gap: gap[0][1])
        what = "readings" if len(names) > len(table.channels) / 2 else f"readings of {listed(names)}"
        others = f", the longest of {len(gaps)}" if len(gaps) > 1 else ""
        notes.append(f"{path}, after row {row}: has no {what} for {length_s:.1f} s{others}; a gap is left as missing")
    return notes
