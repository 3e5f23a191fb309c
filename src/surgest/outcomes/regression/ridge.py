"""Ridge-penalised linear fits of any objective, by Newton's method.

A study makes tens of thousands of fits, and the libraries' solvers take milliseconds for each.
"""

import math

import numpy as np

from surgest.outcomes.regression.objectives import MAX_STEPS, Objective

TOLERANCE = 1e-5
# The most that one step may move a typical score, since a full step can overshoot far from the optimum.
MAX_MOVE = 3


def fit_ridge(inputs: np.ndarray, objective: Objective, penalty: float, prior: float = 0) -> tuple[np.ndarray, bool]:
    """Return the intercept and then the weights, which are drawn towards `prior`, and whether the data decide them."""
    design = np.column_stack([np.ones(len(inputs)), inputs])
    penalties = np.append(0, np.full(inputs.shape[1], penalty))
    weights, ridge = np.zeros(design.shape[1]), np.diag(penalties + 1e-10)
    for _ in range(MAX_STEPS):
        first, second = objective.derivatives(design @ weights)
        curvature = (design.T * second) @ design + ridge
        step = np.linalg.solve(curvature, design.T @ first + penalties * (weights - prior))
        move = np.linalg.norm(design @ step) / len(design) ** 0.5
        weights -= step / max(1, move / MAX_MOVE)
        if move < TOLERANCE:
            return weights, bool(second.sum() > TOLERANCE)
    return weights, False


def calibration_slope(scores: np.ndarray, objective: Objective, prior_sd: float = math.inf) -> float:
    """Return the slope under a Gaussian prior around 1, or NaN where the data leave it open, as under separation."""
    (_, slope), decided = fit_ridge((scores - scores.mean())[:, None], objective, prior_sd**-2, prior=1)
    return float(slope) if decided and (prior_sd < math.inf or np.ptp(scores) > 1e-9) else math.nan
