"""The one bootstrap. It resamples whole surgeons, since one surgeon's cases are not independent."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

from surgest.stats.estimate import Estimate

DRAWS = 1000
# With fewer groups, the draws are too few in kind to bound anything.
MIN_GROUPS = 4


def bounds(
    statistic: Callable[[np.ndarray], Any],
    groups: np.ndarray,
    seed: int,
    deciding_groups: int | None = None,
    *,
    random: bool = False,
) -> np.ndarray:
    """Return the 95 % bounds (2, ...) of a statistic of row indices. Draws in which it is undefined are dropped.

    Plain percentiles run narrow with few groups, so they are moved out as Student's t is from the normal (the expanded
    percentile interval). `deciding_groups` is for a statistic that hangs on just some of the groups. Unless it is
    `random`, the statistic is computed once for draws of the same groups: four groups give only 35.
    """
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    count = len(members) if deciding_groups is None else deciding_groups
    if count < MIN_GROUPS:
        return np.full((2, *np.shape(statistic(np.arange(len(groups))))), np.nan)
    draws = np.random.default_rng(seed).integers(len(members), size=(DRAWS, len(members)))
    keys = np.arange(DRAWS) if random else np.sort(draws)
    _, firsts, same_as = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    resamples = (np.concatenate([members[group] for group in draw]) for draw in draws[firsts])
    values = np.array([statistic(rows) for rows in resamples], dtype=float)[same_as]
    mostly_defined = np.isnan(values).mean(axis=0) <= 0.5
    tail = ndtr(math.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.025))
    ends = np.nanquantile(np.where(mostly_defined, values, 0), [tail, 1 - tail], axis=0)
    return np.where(mostly_defined, ends, np.nan)


def bootstrap(
    statistics: Callable[[np.ndarray], Mapping[str, float]],
    groups: np.ndarray,
    seed: int,
    deciding_groups: int | None = None,
) -> dict[str, Estimate]:
    """Return each named statistic of all rows, with its interval from `bounds`."""
    values = statistics(np.arange(len(groups)))
    intervals = bounds(lambda rows: list(statistics(rows).values()), groups, seed, deciding_groups).T.tolist()
    return {name: Estimate(float(values[name]), *ends) for name, ends in zip(values, intervals, strict=True)}


def bootstrap_means(table: pd.DataFrame, groups: np.ndarray, seed: int) -> dict[str, Estimate]:
    """Return the mean of each column's defined values, with its interval from `bounds`."""
    columns = {name: column.to_numpy(float) for name, column in table.items()}
    return bootstrap(
        lambda rows: {name: mean_of_defined(values[rows]) for name, values in columns.items()}, groups, seed
    )


def weighted_mean(pairs: Iterable[tuple[float, float]]) -> float:
    """Return the weighted mean of pairs (value, weight), leaving out the undefined values."""
    defined = [(value, weight) for value, weight in pairs if not math.isnan(value)]
    return sum(value * weight for value, weight in defined) / sum(each for _, each in defined) if defined else math.nan


def mean_of_defined(values: np.ndarray) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else math.nan
