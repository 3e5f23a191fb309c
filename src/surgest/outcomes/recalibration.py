"""The line from a model's scores to the outcome: fitted to calibrate a model, and measured to judge one."""

import math

import numpy as np
from scipy.special import expit

MAX_STEPS = 30


def fit_slope(scores: np.ndarray, targets: np.ndarray, prior_sd: float, *, logistic: bool) -> float:
    """The slope of a linear or logistic regression with an intercept, under a Gaussian prior around 1.

    It is NaN where the data leave it open, as when the scores separate the outcomes. By Newton's method,
    since an interval takes a thousand fits.
    """
    design = np.column_stack([np.ones(len(scores)), scores])
    precision, line = np.diag([0, prior_sd**-2]), np.zeros(2)
    for _ in range(MAX_STEPS):
        fitted = expit(design @ line) if logistic else design @ line
        curvature = (design.T * (fitted * (1 - fitted) if logistic else 1)) @ design + precision
        if np.linalg.det(curvature) < 1e-12 * curvature[0, 0] ** 2 + 1e-30:
            break
        step = np.linalg.solve(curvature, design.T @ (targets - fitted) - precision @ (line - [0, 1]))
        line += step
        if not logistic or np.abs(step).max() < 1e-6:
            return float(line[1])
    return math.nan
