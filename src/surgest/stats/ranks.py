"""Measures of ranking. The libraries' own spend milliseconds on checks, and we make thousands of calls."""

import math

import numpy as np


def auc(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The area under the ROC curve, where truth is 1 for yes. NaN if all are yes, or none, or a prediction is."""
    yes = truth == 1
    if yes.all() or not yes.any() or np.isnan(predicted).any():
        return math.nan
    return float(_below(predicted[yes], predicted[~yes]).mean() / (~yes).sum())


def spearman(truth: np.ndarray, predicted: np.ndarray) -> float:
    if len(truth) < 2 or not (np.ptp(truth) > 0 and np.ptp(predicted) > 0):
        return math.nan
    return float(np.corrcoef(ranks(truth), ranks(predicted))[0, 1])


def ranks(values: np.ndarray) -> np.ndarray:
    """From 0.5 up; equal values share their mean rank."""
    return _below(values, values)


def _below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How many of the others lie below each value, with a tie as a half."""
    ordered = np.sort(others)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
