"""Linear scorers of one view: a ridge regression on vectors, and multiple-instance learning on a picture's patches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surgest.recognition.patches import fit_patch_weights, patch_scores, whitening_of
from surgest.recognition.tracks.settings import View
from surgest.recognition.tracks.views import CaseInputs

# The ridge penalties that compete, for standardised values.
PENALTIES = (0.01, 0.1, 1.0, 10.0)
# The penalty on whitened patches.
PATCH_PENALTY = 0.1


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
        return patch_scores(case.inputs[view.input], self.weights) - self.centre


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
    """Return scorers of patches, as `fit_ridge` does of vectors."""
    patches = np.concatenate([each.inputs for each in cases], dtype=np.float32)
    targets = np.concatenate([each.targets for each in cases])
    ends, whitening = np.cumsum([len(each.targets) for each in cases]), whitening_of(patches)

    def fitted(left_out: int | None) -> Scorer:
        rows = [
            slice(end - len(each.targets), end) for each, end in zip(cases, ends, strict=True) if each.fold != left_out
        ] or [slice(0, len(targets))]
        kept = [patches[each] for each in rows], np.vstack([targets[each] for each in rows])
        return Scorer(*fit_patch_weights(*kept, whitening, PATCH_PENALTY))

    final = fitted(None)
    return [*(map(fitted, range(folds)) if folds > 1 else [final]), final]


def _mean(values: np.ndarray) -> np.ndarray:
    """Return the mean of each column's known values, or 0 if it has none."""
    return (np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0).clip(1)).astype(np.float32)
