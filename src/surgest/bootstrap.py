"""The one bootstrap. It resamples whole surgeons, since one surgeon's cases are not independent."""

import math
from collections.abc import Callable

import numpy as np

DRAWS = 1000
# With fewer groups, the draws are too few in kind to bound anything.
MIN_GROUPS = 4


def interval(statistic: Callable[[np.ndarray], float], groups: np.ndarray, seed: int) -> dict[str, float]:
    """The 95 % percentile interval of a statistic of row indices. Draws in which it is undefined are dropped."""
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    if len(members) < MIN_GROUPS:
        return {"low": math.nan, "high": math.nan}
    draws = np.random.default_rng(seed).integers(len(members), size=(DRAWS, len(members)))
    values = np.array([statistic(np.concatenate([members[group] for group in draw])) for draw in draws])
    defined = values[~np.isnan(values)]
    low, high = np.quantile(defined, [0.025, 0.975]) if len(defined) >= DRAWS / 2 else (math.nan, math.nan)
    return {"low": float(low), "high": float(high)}
