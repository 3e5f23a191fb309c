"""Estimating a table's offset to its video, from when things move in each."""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import correlate

from surgest.sensors.channels import positions
from surgest.sensors.table import SensorTable

RATE_HZ = 10
# Slow changes in how much moves fit many lags alike, so they are taken out.
TREND_SAMPLES = 5 * RATE_HZ
MIN_OVERLAP_SAMPLES = 10 * RATE_HZ
# A lag counts if its correlation is so high, and so far above that of any lag more than a second away.
MIN_CORRELATION, MIN_LEAD = 0.45, 0.1


def lag_behind(table: SensorTable, picture_motion: np.ndarray, start_s: float) -> float | None:
    """Return the seconds to add to a table's times to fit its video, or None if no one lag clearly fits best.

    `picture_motion` (n,) is the change between pictures at `RATE_HZ`, the first of them at `start_s`.
    """
    times_s = np.arange(table.times_s[0], table.end_s, 1 / RATE_HZ)
    if min(len(times_s) - 1, len(picture_motion)) < MIN_OVERLAP_SAMPLES:
        return None
    sensed, seen = _detrended(_motion(table, times_s)), _detrended(picture_motion)
    overlaps, *energies = (
        correlate(one, other)
        for one, other in ((seen * 0 + 1, sensed * 0 + 1), (seen**2, sensed * 0 + 1), (seen * 0 + 1, sensed**2))
    )
    enough = overlaps >= max(MIN_OVERLAP_SAMPLES, min(len(seen), len(sensed)) / 2) - 0.5
    correlations = np.where(enough, correlate(seen, sensed) / np.sqrt(np.prod(energies, axis=0).clip(min=1e-12)), 0)
    best = int(correlations.argmax())
    rival = correlations[abs(np.arange(len(correlations)) - best) > RATE_HZ].max(initial=0)
    if correlations[best] < max(MIN_CORRELATION, rival + MIN_LEAD):
        return None
    return float(start_s - times_s[0] + (best - len(sensed) + 1) / RATE_HZ)


def _motion(table: SensorTable, times_s: np.ndarray) -> np.ndarray:
    """Return the instruments' speeds or, without positions, the change in all channels."""
    changes = np.nan_to_num(np.diff(table.at(times_s, 1 / RATE_HZ), axis=0))
    if columns := list(positions(table.channels).values()):
        return np.linalg.norm(changes[:, columns], axis=2).sum(axis=1)
    return (abs(changes) / changes.std(axis=0).clip(min=1e-12)).sum(axis=1)


def _detrended(motion: np.ndarray) -> np.ndarray:
    swings = np.sqrt(motion) - uniform_filter1d(np.sqrt(motion), TREND_SAMPLES)
    return swings / max(swings.std(), 1e-12)
