"""Measures of ranking. The libraries' own spend milliseconds on checks, and we make thousands of calls."""

import math

import numpy as np
import pandas as pd


def auc(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Return the area under the ROC curve, where truth is 1 for yes, or NaN if it is undefined."""
    yes = truth == 1
    if yes.all() or not yes.any() or np.isnan(predicted).any():
        return math.nan
    return float(_below(predicted[yes], predicted[~yes]).mean() / (~yes).sum())


def spearman(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Return Spearman's correlation, or NaN if either side is constant."""
    if len(truth) < 2 or not (np.ptp(truth) > 0 and np.ptp(predicted) > 0):
        return math.nan
    return float(np.corrcoef(ranks(truth), ranks(predicted))[0, 1])


def ranks(values: np.ndarray) -> np.ndarray:
    """Return the ranks from 0.5 up. Equal values share their mean rank."""
    return _below(values, values)


def centred_ranks(table: np.ndarray) -> np.ndarray:
    """Return the ranks within each column less their mean. A missing value takes the middle rank, which is 0."""
    ranked = pd.DataFrame(table).rank().to_numpy()
    return np.nan_to_num(ranked - (np.isfinite(ranked).sum(axis=0) + 1) / 2)


def even_cut(values: np.ndarray) -> float:
    """Return the value that splits the cases most evenly into those above it and the rest."""
    cuts, counts = np.unique(values, return_counts=True)
    return float(cuts[np.abs(np.cumsum(counts) - len(values) / 2)[:-1].argmin()] if len(cuts) > 1 else cuts[0])


def _below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return how many of the others lie below each value, with a tie as a half."""
    ordered = np.sort(others)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
