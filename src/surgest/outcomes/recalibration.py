"""The line from a model's scores to the outcome: fitted to calibrate a model, and measured to judge one."""

import math

import numpy as np
from scipy.special import expit

MAX_STEPS = 30


def fit_line(scores: np.ndarray, targets: np.ndarray, binary: bool, slope_sd: float = math.inf) -> tuple[float, float]:
    """Intercept and slope, logistic if binary, under a Gaussian prior that puts the slope near 1.

    Both are NaN where the data leave them open, as when the scores separate the outcomes. By Newton's method,
    since an interval takes a thousand fits.
    """
    design = np.column_stack([np.ones(len(scores)), scores])
    precision, line = np.diag([0, slope_sd**-2]), np.zeros(2)
    for _ in range(MAX_STEPS):
        fitted = expit(design @ line) if binary else design @ line
        curvature = (design.T * (fitted * (1 - fitted) if binary else 1)) @ design + precision
        if np.linalg.det(curvature) < 1e-12 * curvature[0, 0] ** 2 + 1e-30:
            break
        step = np.linalg.solve(curvature, design.T @ (targets - fitted) - precision @ (line - [0, 1]))
        line += step
        if not binary or np.abs(step).max() < 1e-6:
            return float(line[0]), float(line[1])
    return math.nan, math.nan
