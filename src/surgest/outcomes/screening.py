"""Choosing a few features among thousands. It is handed its cases, and can see no others."""

import numpy as np
import pandas as pd

from surgest.core.ranks import ranks

# A feature at one value, or missing, in more of the cases than this can tell few of them apart.
MAX_SHARE_AT_ONE_VALUE = 0.9


def by_strength(features: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Columns of (cases, features), from the one whose ranks go most with the outcome's.

    A missing value takes the middle rank.
    """
    # Rounded, so that float noise in equal values does not rank them.
    table = pd.DataFrame(features.round(9)).rank()
    centred = (table - table.mean()).fillna(0).to_numpy()
    norms = np.linalg.norm(centred, axis=0)
    strength = np.abs(ranks(values) @ centred) / np.where(norms > 0, norms, np.inf)
    varied = ((table != table.median()) & table.notna()).mean().to_numpy() >= 1 - MAX_SHARE_AT_ONE_VALUE
    return np.lexsort((-strength.round(9), ~varied))
