"""A ridge-penalised regression by noisy gradient descent, in which no case's gradient can exceed a known length."""

import math

import numpy as np

from surgest.outcomes.private.mechanisms import Budget
from surgest.outcomes.regression.links import PrivateRegression

STEPS, MOMENTUM = 120, 0.8
# The steps after these are averaged, which takes most of the noise out again.
BURN_IN = 30
# How far one step's noise may carry an estimate. Wider swings are biased, since no link is a straight line.
MAX_NOISE_STEP = 0.1
# The standard deviations of the priors on a standardised input's weight, and on how far an intercept moves.
WEIGHT_SD, INTERCEPT_SD = 0.5, 1.0
# The most that a case adds to the curvature of the loss, as in a logistic regression.
CURVATURE = 0.25


def gradient_limit(width: int) -> float:
    """Return a little under the length of a typical case's standardised inputs, with the intercept's 1."""
    return math.sqrt(1 + 0.6 * width)


def summed_gradient(inputs: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Return the gradient by the intercepts and then the weights, to which a case adds at most `gradient_limit`.

    Cases are weighed by their inputs alone (Mallows's weights). Clipping whole gradients would weigh a rare outcome
    down, and so predict it too seldom.
    """
    lengths = np.sqrt(1 + np.square(inputs).sum(axis=1))
    excess = np.maximum(1, lengths / gradient_limit(inputs.shape[1])) * np.maximum(1, np.abs(residuals).sum(axis=1))
    bounded = residuals / excess[:, None]
    return np.concatenate([bounded.sum(axis=0), bounded.sum(axis=1) @ inputs])


def descend(
    regression: PrivateRegression,
    inputs: np.ndarray,
    values: np.ndarray,
    intercepts: np.ndarray,
    count: float,
    budget: Budget,
    share: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the fitted intercepts and weights. The first `intercepts` and the `count` must be private already."""
    terms, width = len(intercepts), inputs.shape[1]
    limit, information = gradient_limit(width), CURVATURE * count
    # The more of an estimate would be noise, the further it is shrunk. Without noise, no intercept is.
    noise = budget.noise_sd(limit, share) ** 2 / information
    penalties = np.r_[np.full(terms, noise / INTERCEPT_SD**2), np.full(width, (1 + noise) / WEIGHT_SD**2)]
    # The weights' rate is safe even if all inputs say the same.
    rates = 0.5 / (information * np.r_[np.ones(terms), np.full(width, width)] + penalties)
    rates = rates.clip(max=MAX_NOISE_STEP * (1 - MOMENTUM) / budget.noise_sd(limit, share / STEPS))
    start = np.r_[intercepts, np.zeros(width)]
    estimate, velocity, path = start, np.zeros(terms + width), []
    for _ in range(STEPS):
        residuals = regression.residuals(values, (inputs @ estimate[terms:])[:, None] + estimate[:terms])
        gradient = budget.gaussian(summed_gradient(inputs, residuals), limit, share / STEPS)
        velocity = MOMENTUM * velocity - rates * (gradient + penalties * (estimate - start))
        path.append(estimate := estimate + velocity)
    mean = np.mean(path[BURN_IN:], axis=0)
    return mean[:terms], mean[terms:]
