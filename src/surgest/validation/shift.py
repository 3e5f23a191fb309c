"""How a new cohort differs from the one that a model learned from."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from surgest.core.timeline import Timeline
from surgest.storage.schema import Settings
from surgest.validation.figures import MIN_CELL

LENGTH, SHARE = "length_s", "share of "
# In the development cohort's standard deviations.
LARGE_SHIFT = 0.5


class Moments(Settings):
    mean: float
    sd: float


def moments_of(table: pd.DataFrame) -> dict[str, Moments]:
    return {name: Moments(mean=own.mean(), sd=own.std()) for name, own in table.items() if own.count() >= MIN_CELL}


def shift_from(development: Mapping[str, Moments], table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """For each column, its mean there and here, and their difference in the development cohort's deviations."""
    return {
        name: {
            "development_mean": before.mean,
            "development_sd": before.sd,
            "mean": float(table[name].mean()),
            "sd": float(table[name].std()),
            "standardised_difference": float(table[name].mean() - before.mean) / (before.sd or float("nan")),
            "missing": int(table[name].isna().sum()),
        }
        for name, before in development.items()
        if name in table
    }


def timeline_profile(timelines: Mapping[str, Timeline], labels: tuple[str, ...]) -> pd.DataFrame:
    """Each case's total time in gestures, and each label's share of it."""
    rows = [
        [sum(each.duration_s for each in own if each.label == label) for label in labels] for own in timelines.values()
    ]
    seconds = pd.DataFrame(rows, list(timelines), labels, dtype=float)
    lengths_s = seconds.sum(axis="columns").rename(LENGTH)
    return pd.concat([lengths_s, seconds.div(lengths_s, axis="index").add_prefix(SHARE)], axis="columns")
