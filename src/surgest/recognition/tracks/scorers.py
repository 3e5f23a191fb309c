"""Linear scorers of one view: a ridge regression on vectors, and multiple-instance learning on a picture's patches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from surgest.recognition.tracks.settings import View
from surgest.recognition.tracks.views import CaseInputs

# The ridge penalties that compete, for standardised values.
PENALTIES = (0.01, 0.1, 1.0, 10.0)
# The penalty on whitened patches, and the most steps that fitting them takes.
PATCH_PENALTY, PATCH_STEPS = 0.1, 30
# Whitening takes so many patches, and raises every variance by this share of their mean.
WHITENED_PATCHES, VARIANCE_FLOOR = 6000, 0.01


class Scorer(NamedTuple):
    """Weights (width, labels), and the vector (width,) that scores 0. Of patches, it is the scores that are centred."""

    weights: np.ndarray
    centre: np.ndarray

    def scores(self, case: CaseInputs, view: View) -> np.ndarray:
        """Return the scores (n, labels) of a case's samples. They are 0 where it lacks what the view reads."""
        if not case.has(view):
            return np.zeros((len(case.samples), self.weights.shape[1]), np.float32)
        if view.by != "patch":
            vectors, of_sample = case.rows(view)
            return (np.nan_to_num(vectors - self.centre) @ self.weights)[of_sample]
        read = case.inputs[view.input]
        pooled = [_soft_maximum(self.weights.T @ read.tokens(rows)[:, 1:].mT)[0] for rows in read.batches()]
        return (np.concatenate(pooled) - self.centre)[read.of_sample]


class Examples(NamedTuple):
    """What one view learns from in one case."""

    # Vectors (n, width), or patches (n, patches, width).
    inputs: np.ndarray
    # The chance (n, labels) that each label is present, or NaN where that is not known.
    targets: np.ndarray
    fold: int


def fit_ridge(cases: Sequence[Examples], folds: int) -> list[Scorer]:
    """Return the scorer that leaves out each inner fold, and last that of all cases, at the penalty that does best."""
    centre = _mean(np.concatenate([each.inputs for each in cases]))
    shares = _mean(np.concatenate([each.targets for each in cases]))
    inputs = [np.nan_to_num(each.inputs - centre) for each in cases]
    spread = np.sqrt(sum(np.square(each).sum(axis=0) for each in inputs) / sum(map(len, inputs)))
    scale = 1 / (spread + 0.01 * spread.mean() + 1e-6)
    grams = np.zeros((folds, len(scale), len(scale)), np.float32)
    products, counts = np.zeros((folds, len(scale), cases[0].targets.shape[1]), np.float32), np.zeros(folds)
    for case, centred in zip(cases, inputs, strict=True):
        centred *= scale
        grams[case.fold] += centred.T @ centred
        products[case.fold] += centred.T @ np.nan_to_num(case.targets - shares)
        counts[case.fold] += len(centred)

    def solved(left_out: int | None, penalty: float) -> np.ndarray:
        kept = np.arange(folds) != (left_out if folds > 1 else None)
        ridge = penalty * max(counts[kept].sum(), 1) * np.eye(len(scale), dtype=np.float32)
        return np.linalg.solve(grams[kept].sum(axis=0) + ridge, products[kept].sum(axis=0)).astype(np.float32)

    def merit(by_fold: Sequence[np.ndarray]) -> float:
        """Return a sum over the labels that rises with the correlation of out-of-fold scores and targets."""
        shared = sum((each * products[fold]).sum(axis=0) for fold, each in enumerate(by_fold))
        variance = sum((each * (grams[fold] @ each)).sum(axis=0) for fold, each in enumerate(by_fold))
        return float(np.sum(shared / np.sqrt(np.maximum(variance, 1e-12))))

    tried = {penalty: [solved(fold, penalty) for fold in range(folds)] for penalty in PENALTIES}
    best = max(PENALTIES, key=lambda penalty: merit(tried[penalty]))
    return [Scorer(scale[:, None] * weights, centre) for weights in (*tried[best], solved(None, best))]


def fit_patches(cases: Sequence[Examples], folds: int) -> list[Scorer]:
    """Return scorers as `fit_ridge` does. A picture's score is the soft maximum of its patches' scores."""
    patches = np.concatenate([each.inputs for each in cases], dtype=np.float32)
    targets = np.concatenate([each.targets for each in cases])
    ends = np.cumsum([len(each.targets) for each in cases])
    flat = patches.reshape(-1, patches.shape[-1])
    # An odd step meets every place in the picture.
    variances, axes = np.linalg.eigh(np.cov(flat[:: len(flat) // WHITENED_PATCHES | 1].T))
    whitening = (axes / np.sqrt(variances.clip(0) + VARIANCE_FLOOR * variances.mean() + 1e-12)).astype(np.float32)

    def fitted(left_out: int | None) -> Scorer:
        rows = [
            slice(end - len(each.targets), end) for each, end in zip(cases, ends, strict=True) if each.fold != left_out
        ] or [slice(0, len(targets))]
        return _fit_soft_maximum(
            [patches[each] for each in rows], np.vstack([targets[each] for each in rows]), whitening
        )

    final = fitted(None)
    return [*(map(fitted, range(folds)) if folds > 1 else [final]), final]


def _fit_soft_maximum(parts: Sequence[np.ndarray], targets: np.ndarray, whitening: np.ndarray) -> Scorer:
    """Fit a logistic regression in which each label's presence weighs as much as its absence."""
    # This is slow to import, and `analyze` only predicts.
    from scipy.optimize import minimize

    known, shares = ~np.isnan(targets), _mean(targets).clip(0.01, 0.99)
    targets = np.nan_to_num(targets)
    balance = known * (targets / shares + (1 - targets) / (1 - shares)) / (2 * known.sum(axis=0).clip(1))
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
        value = np.sum(balance * (np.logaddexp(0, log_odds) - targets * log_odds)) + PATCH_PENALTY * np.sum(weights**2)
        return value, np.vstack([whitening.T @ gradient + 2 * PATCH_PENALTY * weights, errors.sum(axis=0)]).ravel()

    start = np.zeros((len(whitening) + 1) * targets.shape[1])
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": PATCH_STEPS})
    weights = found.x.reshape(-1, targets.shape[1])[:-1]
    return Scorer((whitening @ weights).astype(np.float32), pooled(weights)[0].mean(axis=0))


def _soft_maximum(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the log of the mean exponential over the last axis, and each value's share in it."""
    highest = scores.max(axis=-1, keepdims=True)
    # Smaller numbers would be subnormal, and slow.
    shares = np.exp(np.maximum(scores - highest, -30))
    totals = shares.sum(axis=-1, keepdims=True)
    return (highest + np.log(totals / scores.shape[-1]))[..., 0], shares / totals


def _mean(values: np.ndarray) -> np.ndarray:
    """Return the mean of each column's known values, or 0 if it has none."""
    return (np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0).clip(1)).astype(np.float32)
