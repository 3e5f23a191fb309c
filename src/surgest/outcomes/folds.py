"""The folds of an outcome study.

They are not the recognisers' folds. Leaving out surgeons with good outcomes lowers the others' mean, which pulls
a pooled AUC below chance, so these are balanced on the outcome, which a recogniser's folds must not depend on.
"""

import warnings

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from surgest.outcomes.study_data import higher_half


def balanced_folds(values: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each case's fold, from 1. A group lies in one fold; with few groups there are fewer folds."""
    strata, _ = higher_half(values)
    count = min(count, len(np.unique(groups)), np.bincount(strata).max())
    folds = np.ones(len(values), dtype=int)
    if count > 1:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of an outcome rarer than the folds.
            splits = list(StratifiedGroupKFold(count, shuffle=True, random_state=seed).split(values, strata, groups))
        for number, (_, test) in enumerate(splits, start=1):
            folds[test] = number
    return folds
