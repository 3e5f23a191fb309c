"""A linear classifier of single pictures: discriminant analysis with shrinkage, calibrated on left-out operations."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from surgest.core.grid import UNLABELLED
from surgest.recognition.phases.settings import PhaseModelSettings

# It learns from evenly spaced samples that take at most so many bytes.
HELD_BYTES = 100e6
INNER_FOLDS = 4
# Calibration leaves the logits of a phase's mean picture with a spread within these limits. Models of two
# operations would ask for less than a model of three deserves.
SPREAD_LIMITS = 1, 12
# The standard deviation of the prior on the shift that calibration gives each logit.
SHIFT_SD = 0.3
# A single operation can show neither that spread, nor how far the mean of a logit strays between patients.
SPREAD, USUAL_BIAS_SD = 1.5, 0.5
# The logit of a phase that was never annotated.
NEVER = -1e6


class Examples(NamedTuple):
    """Some samples of one recording."""

    # Their shape is (n, width).
    vectors: np.ndarray
    # Their shape is (n, labels). A row sums to its sample's weight.
    targets: np.ndarray
    # The mean of all the recording's vectors, and the mean of its phases' means.
    mean: np.ndarray
    balanced_mean: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray, labels: np.ndarray, targets: np.ndarray, recordings: int) -> "Examples":
        """Pick the samples of one of so many recordings. A phase weighs as the square root of its length."""
        picked = spaced_in_phases(phases := rows_of_phases(labels), HELD_BYTES / 4 / vectors.shape[1] / recordings)
        weights = [np.full(len(some), len(rows) ** 0.5 / len(some)) for rows, some in zip(phases, picked, strict=True)]
        rows, means = np.concatenate(picked), [vectors[each].mean(axis=0, dtype=np.float32) for each in phases]
        weighted = (targets[rows] * np.concatenate(weights)[:, None]).astype(np.float32)
        return cls(vectors[rows], weighted, vectors.mean(axis=0, dtype=np.float32), np.mean(means, axis=0))


def rows_of_phases(labels: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(labels == label) for label in np.unique(labels[labels != UNLABELLED])]


def spaced_in_phases(phases: Sequence[np.ndarray], total: float) -> list[np.ndarray]:
    """Return evenly spaced rows of each phase: at least one, and at most an equal part of the total."""
    most = max(1, int(total / len(phases)))
    return [rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)] for rows in phases]


class Classifier(NamedTuple):
    """Weights (width, labels) and a bias (labels,), whose logits take all phases to be equally common."""

    weights: np.ndarray
    bias: np.ndarray

    def logits(self, vectors: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """Return the logits (n, labels) of vectors less an offset, which is a share of their recording's mean."""
        return (vectors @ self.weights - offset @ self.weights + self.bias).astype(float)

    def scaled(self, factor: float, shifts: np.ndarray | float = 0) -> "Classifier":
        return Classifier(self.weights * np.float32(factor), (self.bias * factor + shifts).astype(np.float32))


def fit_classifier(
    cases: Sequence[Examples], operations: Sequence[str], settings: PhaseModelSettings
) -> tuple[Classifier, float]:
    """Return the classifier, and how far the mean of a logit strays from one new patient to another."""
    whole, spread = _discriminant(cases, settings)
    folds, left_out = pd.factorize(pd.Series(operations))[0] % INNER_FOLDS, []
    for fold in np.unique(folds) if folds.any() else ():
        model, _ = _discriminant(list(compress(cases, folds != fold)), settings)
        # A phase that this model never saw says nothing of the scale.
        is_known = model.bias > NEVER
        for case in compress(cases, folds == fold):
            logits = np.where(is_known, model.logits(case.vectors, settings.centring * case.mean), np.nan)
            left_out.append((logits, case.targets * is_known))
    if not left_out or not sum(targets.sum() for _, targets in left_out):
        return whole.scaled(SPREAD / spread), USUAL_BIAS_SD
    scale, shifts = _calibration(left_out, np.array(SPREAD_LIMITS) / spread)
    bias_sd = scale * _bias_sd(left_out)
    return whole.scaled(scale, shifts), float(bias_sd) if np.isfinite(bias_sd) else USUAL_BIAS_SD


def _calibration(left_out: Sequence[tuple[np.ndarray, np.ndarray]], limits: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the scale and each logit's shift that suit left-out recordings, given their logits and targets.

    The mean of a short phase is the least well known, which makes discriminant analysis too slow to name it.
    """
    from scipy.optimize import minimize

    logits, targets = map(np.concatenate, zip(*left_out, strict=True))
    logits, targets = np.nan_to_num(logits, nan=NEVER), _balanced(targets)
    # Each phase of each recording counts as one observation against the prior.
    seen = sum(np.count_nonzero(each.any(axis=0)) for _, each in left_out)

    def loss(values: np.ndarray) -> float:
        scale, shifts = np.exp(values[0]), values[1:]
        return (
            -(targets * log_softmax(scale * logits + shifts, axis=1)).sum() + shifts @ shifts / SHIFT_SD**2 / 2 / seen
        )

    count = logits.shape[1]
    best = minimize(loss, np.r_[np.log(limits[0]), np.zeros(count)], bounds=[np.log(limits), *[(None, None)] * count]).x
    return float(np.exp(best[0])), best[1:]


def _discriminant(cases: Sequence[Examples], settings: PhaseModelSettings) -> tuple[Classifier, float]:
    """Return a classifier whose logits have yet to be scaled, and their spread for a phase's mean picture."""
    centring, centre = settings.centring, np.mean([case.balanced_mean for case in cases], axis=0)
    usual_mean = np.mean([case.mean for case in cases], axis=0)
    # Annotations tell a training patient's look from the mix of phases, which a new recording's mean cannot.
    vectors = np.concatenate([case.vectors - (centre + centring * (case.balanced_mean - centre)) for case in cases])
    targets = _balanced(np.concatenate([case.targets for case in cases]))
    row_weights, is_seen = targets.sum(axis=1, keepdims=True), targets.any(axis=0)
    spreads = np.sqrt(row_weights.T @ np.square(vectors))[0]
    spreads = np.maximum(spreads, 1e-3 * spreads.max() + 1e-9)
    vectors /= spreads
    means = is_seen.sum() * targets.T @ vectors
    # A teacher's doubt draws those means together, but not the mean pictures of the phases that it names.
    named = _balanced(row_weights * (targets == targets.max(axis=1, keepdims=True)))
    pictures = (np.count_nonzero(is_named := named.any(axis=0)) * named.T @ vectors)[is_named]
    vectors -= targets / row_weights @ means
    vectors *= np.sqrt(row_weights)
    weights = _ridge_solve(vectors, means.T, settings.shrinkage)
    bias = -(means.T * weights).sum(axis=0) / 2
    spread = max(float((pictures @ weights + bias)[:, is_seen].std(axis=1).mean()), 1e-3)
    weights = weights / spreads[:, None]
    bias = bias - (centre - centring * usual_mean) @ weights
    return Classifier(weights.astype(np.float32), np.where(is_seen, bias, NEVER).astype(np.float32)), spread


def _ridge_solve(rows: np.ndarray, right: np.ndarray, shrinkage: float) -> np.ndarray:
    """Return (rows' rows + shrinkage I)⁻¹ right, by Woodbury's identity if the rows are fewer than their width."""
    if len(rows) >= rows.shape[1]:
        return np.linalg.solve(rows.T @ rows + shrinkage * np.eye(rows.shape[1]), right)
    return (right - rows.T @ np.linalg.solve(rows @ rows.T + shrinkage * np.eye(len(rows)), rows @ right)) / shrinkage


def _balanced(targets: np.ndarray) -> np.ndarray:
    """Return weighted targets that sum to 1, in which each phase that occurs has the same weight."""
    totals = targets.sum(axis=0)
    return targets / np.where(totals, totals, 1) / np.count_nonzero(totals)


def _bias_sd(left_out: Sequence[tuple[np.ndarray, np.ndarray]]) -> float:
    """Return the standard deviation between recordings of a logit's bias, given their logits and targets."""
    means = pd.DataFrame(
        {
            (number, label): np.average(logits, 0, targets[:, label])
            for number, (logits, targets) in enumerate(left_out)
            for label in np.flatnonzero(targets.any(axis=0))
        }
    ).T
    # Medians keep out a phase that looks like no other, whose logit is far off and strays far to no effect.
    means = means.sub(means.median(axis="columns"), axis="index")
    biases = (means - means.groupby(level=1).transform("mean")).groupby(level=0).mean()
    return float(biases.std().median())
