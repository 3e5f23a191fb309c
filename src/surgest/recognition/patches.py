"""Multiple-instance learning on a picture's patches, which finds what few of them show, such as an instrument's tip.

Each patch has a linear score for each label, and the picture's score is their soft maximum.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from surgest.recognition.case_input import CaseInput

# The most steps that fitting takes.
STEPS = 30
# Whitening takes so many patches, and raises every variance by this share of their mean.
WHITENED_PATCHES, VARIANCE_FLOOR = 6000, 0.01


def patch_scores(read: CaseInput, weights: np.ndarray) -> np.ndarray:
    """Return the scores (n, labels) of a case's samples, given weights (width, labels)."""
    return np.concatenate([_soft_maximum(weights.T @ each[:, 1:].mT)[0] for each in read.batches()])[read.of_sample]


def whitening_of(patches: np.ndarray) -> np.ndarray:
    """Return the matrix (width, width) that whitens patches (n, patches, width)."""
    flat = patches.reshape(-1, patches.shape[-1])
    # An odd step meets every place in the picture.
    variances, axes = np.linalg.eigh(np.cov(flat[:: len(flat) // WHITENED_PATCHES | 1].T))
    return (axes / np.sqrt(variances.clip(0) + VARIANCE_FLOOR * variances.mean() + 1e-12)).astype(np.float32)


def fit_patch_weights(
    parts: Sequence[np.ndarray], targets: np.ndarray, whitening: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return weights (width, labels) and the mean scores (labels,), given the pictures' patches in some parts.

    It is a logistic regression in which each label's presence weighs as much as its absence. A target may be NaN.
    """
    # This is slow to import, and `analyze` only predicts.
    from scipy.optimize import minimize

    known, targets = ~np.isnan(targets), np.nan_to_num(targets)
    counts = known.sum(axis=0).clip(1)
    shares = (targets.sum(axis=0) / counts).astype(np.float32).clip(0.01, 0.99)
    balance = known * (targets / shares + (1 - targets) / (1 - shares)) / (2 * counts)
    edges = np.cumsum([len(each) for each in parts])[:-1]

    def pooled(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        unwhitened = (whitening @ weights).astype(np.float32)
        by_patch = [(each.reshape(-1, len(unwhitened)) @ unwhitened).reshape(*each.shape[:2], -1) for each in parts]
        return _soft_maximum(np.ascontiguousarray(np.concatenate(by_patch).mT))

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights, intercepts = np.split(flat.reshape(-1, targets.shape[1]), [-1])
        scores, attention = pooled(weights)
        # The scores are centred, since a maximum rises with the weights, and the intercepts would have to chase it.
        log_odds = scores - scores.mean(axis=0) + intercepts
        errors = balance * (expit(log_odds) - targets)
        by_patch = (attention * (errors - errors.mean(axis=0)).astype(np.float32)[..., None]).mT
        gradient = sum(
            each.reshape(-1, each.shape[-1]).T @ of_part.reshape(-1, targets.shape[1])
            for each, of_part in zip(parts, np.split(by_patch, edges), strict=True)
        )
        value = np.sum(balance * (np.logaddexp(0, log_odds) - targets * log_odds)) + penalty * np.sum(weights**2)
        return value, np.vstack([whitening.T @ gradient + 2 * penalty * weights, errors.sum(axis=0)]).ravel()

    start = np.zeros((len(whitening) + 1) * targets.shape[1])
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": STEPS})
    weights = found.x.reshape(-1, targets.shape[1])[:-1]
    return (whitening @ weights).astype(np.float32), pooled(weights)[0].mean(axis=0)


def _soft_maximum(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the log of the mean exponential over the last axis, and each value's share in it."""
    highest = scores.max(axis=-1, keepdims=True)
    # Smaller numbers would be subnormal, and slow.
    shares = np.exp(np.maximum(scores - highest, -30))
    totals = shares.sum(axis=-1, keepdims=True)
    return (highest + np.log(totals / scores.shape[-1]))[..., 0], shares / totals
