"""Agreement on nominal labels: Krippendorff's alpha for any number of raters, and Cohen's kappa for a pair."""

import numpy as np


def coincidences(labels: np.ndarray, n_labels: int) -> np.ndarray:
    """Return Krippendorff's coincidence matrix (n_labels, n_labels) of label indices (raters, units).

    A negative index is missing. A unit with m labels adds each ordered pair of them with the weight 1 / (m - 1).
    """
    counts = np.stack([(labels == label).sum(axis=0) for label in range(n_labels)], axis=1)
    counts = counts[counts.sum(axis=1) > 1]
    weighted = counts / (counts.sum(axis=1, keepdims=True) - 1)
    return weighted.T @ counts - np.diag(weighted.sum(axis=0))


def alpha(matrix: np.ndarray) -> float:
    """Return Krippendorff's alpha of a coincidence matrix, or NaN if only one label is used."""
    totals = matrix.sum(axis=1)
    return float(_alphas(totals.sum() - np.trace(matrix), totals.sum() ** 2 - totals @ totals, totals.sum()))


def alpha_by_label(matrix: np.ndarray) -> np.ndarray:
    """Return the alpha (n_labels,) of each label against all the others, which is NaN for one that is not used."""
    totals = matrix.sum(axis=1)
    return _alphas(totals - np.diag(matrix), totals * (totals.sum() - totals), totals.sum())


def pair_counts(one: np.ndarray, other: np.ndarray, n_labels: int) -> np.ndarray:
    """Return how often (n_labels, n_labels) each label of one rater meets each of the other's."""
    return np.bincount(one * n_labels + other, minlength=n_labels**2).reshape(n_labels, n_labels)


def kappa(pairs: np.ndarray) -> float:
    """Return Cohen's kappa of a table of `pair_counts`, or NaN if both give one label throughout."""
    if not (total := pairs.sum()):
        return np.nan
    by_chance = (pairs.sum(axis=0) / total) @ (pairs.sum(axis=1) / total)
    return float((np.trace(pairs) / total - by_chance) / (1 - by_chance)) if by_chance < 1 else np.nan


def _alphas(disagreeing: np.ndarray, by_chance: np.ndarray, total: float) -> np.ndarray:
    return 1 - (total - 1) * disagreeing / np.where(by_chance > 1e-9 * total**2, by_chance, np.nan)
