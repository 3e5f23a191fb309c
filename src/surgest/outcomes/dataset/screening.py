"""Choosing a few features among thousands, and their scales. It sees only the cases that it is given."""

import numpy as np
import pandas as pd

from surgest.stats.ranks import ranks

# A feature at one value, or missing, in more of the cases than this can tell few of them apart.
MAX_SHARE_AT_ONE_VALUE = 0.9


def by_strength(features: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Columns of (cases, features), from the one whose ranks go most with the outcome's.

    A missing value takes the middle rank.
    """
    # Rounded, so that float noise in equal values does not rank them.
    rounded = features.round(9)
    varied = cases_off_the_median(rounded) / len(rounded) >= 1 - MAX_SHARE_AT_ONE_VALUE
    # Most columns of a large taxonomy are rare, and are ranked only if nothing else is.
    ranked = varied if varied.any() else ~varied
    table = pd.DataFrame(rounded[:, ranked]).rank().to_numpy()
    centred = np.nan_to_num(table - (np.isfinite(table).sum(axis=0) + 1) / 2)
    norms, strength = np.linalg.norm(centred, axis=0), np.zeros(len(varied))
    strength[ranked] = np.abs(ranks(values) @ centred) / np.where(norms > 0, norms, np.inf)
    return np.lexsort((-strength.round(9), ~varied))


def cases_off_the_median(features: np.ndarray) -> np.ndarray:
    """For each column, how many cases have a known value other than its median."""
    known = ~np.isnan(features)
    medians = np.take_along_axis(np.sort(features, axis=0), known.sum(axis=0, keepdims=True) // 2, axis=0)
    return (known & (features != medians)).sum(axis=0)


def means_and_sds(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each column's known values: 0 where there are none, and 1 where they do not vary."""
    counts = (~np.isnan(table)).sum(axis=0)
    means = np.nansum(table, axis=0) / np.maximum(counts, 1)
    sds = np.sqrt(np.nansum(np.square(table - means), axis=0) / np.maximum(counts - 1, 1))
    return means, np.where(sds > 1e-9, sds, 1)
