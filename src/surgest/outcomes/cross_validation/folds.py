"""The folds of an outcome study. They are not the recognisers' folds, which must not depend on the outcome."""

import math
import warnings

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from surgest.outcomes.kinds.base import OutcomeKind

# Of so many random partitions, the one is taken that brings the most groups together for the first time.
TRIES = 50
# With more groups than this, a pair seldom meets twice anyway.
MAX_GROUPS_TO_SPREAD = 100


def balanced_folds(values: np.ndarray, groups: np.ndarray, kind: OutcomeKind, count: int, seed: int) -> np.ndarray:
    """Return each case's fold, from 1, with about the same outcomes in each. Few groups give fewer folds."""
    strata = kind.above(values, kind.cut(values)) != 0
    count = min(count, len(np.unique(groups)), np.bincount(strata).max())
    folds = np.ones(len(values), dtype=int)
    if count > 1:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # It warns of a rare outcome.
            splits = list(StratifiedGroupKFold(count, shuffle=True, random_state=seed).split(values, strata, groups))
        for number, (_, test) in enumerate(splits, start=1):
            folds[test] = number
    return folds


def repeated_folds(first: np.ndarray, groups: np.ndarray, count: int, repeats: int, seed: int) -> np.ndarray:
    """Return folds (repeats, cases) that begin with `first`. From four groups on, the others hold two or more.

    They ignore the outcome. Balance would put good surgeons beside poor ones, whose cases are the easiest to rank.
    """
    size, rng = groups.max() + 1, np.random.default_rng(seed)
    count = min(count, size if size < 4 else math.ceil(size / 2))
    partitions = [first[np.unique(groups, return_index=True)[1]]]
    while len(partitions) < repeats:
        tries = [rng.permutation(size) % count + 1 for _ in range(TRIES if size <= MAX_GROUPS_TO_SPREAD else 1)]
        if len(tries) > 1:
            meetings = sum(each[:, None] == each for each in partitions)
            tries.sort(key=lambda each: np.sum(meetings * (each[:, None] == each)))
        partitions.append(tries[0])
    return np.array(partitions)[:, groups]
