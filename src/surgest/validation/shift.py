"""How a new cohort differs from the one that a model learned from."""

from collections.abc import Mapping

import pandas as pd

from surgest.core.settings import Settings
from surgest.core.timeline import Timeline
from surgest.validation.figures import MIN_CELL
from surgest.validation.results import Shift

LENGTH, SHARE = "length_s", "share of "
# It is in the development cohort's standard deviations.
LARGE_SHIFT = 0.5


class Moments(Settings):
    mean: float
    sd: float


def moments_of(table: pd.DataFrame) -> dict[str, Moments]:
    return {
        name: Moments(mean=column.mean(), sd=column.std())
        for name, column in table.items()
        if column.count() >= MIN_CELL
    }


def shift_from(development: Mapping[str, Moments], table: pd.DataFrame) -> dict[str, Shift]:
    """Return how each column differs from the development cohort, if that has its moments."""
    return {
        name: Shift(
            development_mean=before.mean,
            development_sd=before.sd,
            mean=table[name].mean(),
            sd=table[name].std(),
            standardised_difference=(table[name].mean() - before.mean) / (before.sd or float("nan")),
            missing=table[name].isna().sum(),
        )
        for name, before in development.items()
        if name in table
    }


def timeline_profile(timelines: Mapping[str, Timeline], labels: tuple[str, ...]) -> pd.DataFrame:
    """Return each case's total time in gestures, and each label's share of it."""
    rows = [
        [sum(each.duration_s for each in timeline if each.label == label) for label in labels]
        for timeline in timelines.values()
    ]
    seconds = pd.DataFrame(rows, list(timelines), labels, dtype=float)
    lengths_s = seconds.sum(axis="columns").rename(LENGTH)
    return pd.concat([lengths_s, seconds.div(lengths_s, axis="index").add_prefix(SHARE)], axis="columns")
