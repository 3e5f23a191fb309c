"""A sensor table as vectors: each channel, and its change, against that channel's own spread in the case.

So neither a channel's unit nor its origin matters, which differ from one robot, and one set-up, to the next.
"""

import re
from typing import Literal

import numpy as np
import pandas as pd

from surgest.encoders.base import TableEncoder
from surgest.sensors.table import SensorTable

# A sample's value is the mean over so many steps of the time grid.
MEAN_STEPS = 1.5
MAX_DEVIATIONS = 8


class SensorEncoder(TableEncoder):
    version = 1
    looks_ahead = "sensors are scaled by the whole case"

    # The case's sensor table.
    kind: Literal["sensors"] = "sensors"

    @property
    def title(self) -> str:
        return "the sensors' readings"

    def vectors(self, table: SensorTable, samples: np.ndarray, rate_hz: float) -> np.ndarray:
        """Return the table's vectors. A sample is NaN where most channels are; elsewhere one rests at its mean."""
        times_s, step_s = samples / rate_hz, 1 / rate_hz
        values = pd.DataFrame(table.at(times_s, MEAN_STEPS * step_s))
        changes = table.at(times_s + step_s / 2, step_s / 2) - table.at(times_s - step_s / 2, step_s / 2)
        spreads = values.std().where(lambda spread: spread > 0).to_numpy()
        # A vector's speed shows no direction, so it is the same for any way of setting up the task.
        groups = np.array([re.sub(r"([xyz]|\d+)$", "", name) for name in table.channels])
        speeds = [
            np.sqrt(np.nansum(changes[:, members] ** 2, axis=1) / (np.nansum(spreads[members] ** 2) or 1))
            for members in (groups == group for group in np.unique(groups))
        ]
        # The root keeps slow, fine motion in sight beside fast reaches.
        roots = np.sign(changes) * np.sqrt(abs(changes) / spreads), np.sqrt(speeds).T
        vectors = np.column_stack([(values - values.mean()) / spreads, *roots])
        vectors = np.nan_to_num(vectors).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
        vectors[values.isna().mean(axis="columns") > 0.5] = np.nan
        return vectors

    def for_detector(self, vectors: np.ndarray) -> np.ndarray:
        """Return the vectors' sizes, which tell one task from another. Their mean is zero in every case."""
        return abs(vectors)
