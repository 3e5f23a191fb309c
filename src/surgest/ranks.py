"""Measures of ranking. The libraries' own spend milliseconds on checks, and we make thousands of calls."""

import math

import numpy as np
from scipy.stats import rankdata


def auc(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The area under the ROC curve, where truth is 1 for yes. NaN if all are yes, or none."""
    yes = truth == 1
    if yes.all() or not yes.any():
        return math.nan
    return float((rankdata(predicted)[yes].mean() - (yes.sum() + 1) / 2) / (~yes).sum())


def spearman(truth: np.ndarray, predicted: np.ndarray) -> float:
    if np.ptp(truth) == 0 or np.ptp(predicted) == 0:
        return math.nan
    return float(np.corrcoef(rankdata(truth), rankdata(predicted))[0, 1])
