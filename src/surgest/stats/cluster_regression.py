"""Least squares for many features at once, with errors that allow for clustering when clusters are few.

The sandwich is Bell and McCaffrey's bias-reduced one (CR2), with their Satterthwaite degrees of freedom.
"""

from typing import Any, NamedTuple

import numpy as np

TINY = 1e-9


class Slopes(NamedTuple):
    """The slope of each feature on the exposure, as arrays (features,)."""

    slope: np.ndarray
    residual_sd: np.ndarray
    # These take the cases to be independent.
    plain_error: np.ndarray
    plain_df: float
    # These are NaN where one cluster alone decides the slope, so that nothing shows how clusters vary.
    cluster_error: np.ndarray
    cluster_df: float


def regress(
    features: np.ndarray, exposure: np.ndarray, others: np.ndarray, clusters: np.ndarray, weights: Any = 1.0
) -> Slopes | None:
    """Regress (cases, features) on the exposure, adjusted for `others` (cases, k). None if that cannot be done."""
    roots = np.sqrt(weights) * np.ones(len(exposure))
    features, exposure = features * roots[:, None], exposure * roots
    nuisance = orthonormal(np.column_stack([roots, others * roots[:, None]]))
    adjusted = exposure - nuisance @ (nuisance.T @ exposure)
    size, plain_df = np.linalg.norm(adjusted), len(exposure) - nuisance.shape[1] - 1
    if size < TINY * np.linalg.norm(exposure) + TINY or plain_df < 1:
        return None
    basis = np.column_stack([adjusted / size, nuisance])
    coordinates = basis.T @ features
    residuals = features - basis @ coordinates
    residual_sd = np.sqrt(np.square(residuals).sum(axis=0) / plain_df)
    cluster_error, cluster_df = Sandwich(basis, clusters).error(np.eye(basis.shape[1])[0] / size, residuals)
    return Slopes(coordinates[0] / size, residual_sd, residual_sd / size, plain_df, cluster_error, cluster_df)


class Sandwich:
    """The cluster-robust errors of least squares on an orthonormal basis (rows, k)."""

    def __init__(self, basis: np.ndarray, clusters: np.ndarray) -> None:
        self._basis, self._clusters = basis, np.unique(clusters, return_inverse=True)[1]
        # A cluster's block of the hat matrix has the same non-zero eigenvalues as this far smaller matrix.
        leverages, self._directions = np.linalg.eigh(self._sums(basis[:, :, None] * basis[:, None, :]))
        self._free = leverages < 1 - 1e-7
        self._inflation = np.where(self._free, 1 - leverages, np.inf) ** -0.5

    def error(self, contrast: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the error of a contrast (k,) of the coefficients for each column of residuals, and its df.

        Both are NaN where one cluster alone decides the contrast.
        """
        parts = contrast @ self._directions
        if np.square(parts[~self._free]).sum() > 1e-6 * (contrast @ contrast):
            return np.full(residuals.shape[1], np.nan), np.nan
        corrected = np.einsum("gij,gj,gj->gi", self._directions, self._inflation, parts)
        scores = np.einsum("ni,ni->n", self._basis, corrected[self._clusters])
        # The clusters' moments are diag(squares) - projected @ projected.T, which is too large to build.
        squares, projected = self._sums(scores**2), self._sums(self._basis * scores[:, None])
        lengths = np.square(projected).sum(axis=1)
        spread = squares @ (squares - 2 * lengths) + np.square(projected.T @ projected).sum()
        return np.linalg.norm(self._sums(residuals * scores[:, None]), axis=0), (squares - lengths).sum() ** 2 / spread

    def _sums(self, rows: np.ndarray) -> np.ndarray:
        return sums_by_group(rows, self._clusters)


def sums_by_group(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the sum of each group's rows. The groups are numbered from 0."""
    sums = np.zeros((groups.max() + 1, *rows.shape[1:]))
    np.add.at(sums, groups, rows)
    return sums


def independent_columns(design: np.ndarray) -> list[int]:
    """Return the indices of the standardised columns that neither a constant nor the columns before them explain."""
    basis, kept = np.full((len(design), 1), len(design) ** -0.5), []
    for index, column in enumerate(design.T):
        rest = column - basis @ (basis.T @ column)
        if rest.std() > 1e-6:
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
            kept.append(index)
    return kept


def orthonormal(columns: np.ndarray) -> np.ndarray:
    """Return a basis of the columns' span, which a repeated or constant covariate does not enlarge."""
    norms = np.linalg.norm(columns, axis=0)
    left, sizes, _ = np.linalg.svd(columns / np.where(norms > 0, norms, 1), full_matrices=False)
    return left[:, sizes > TINY]
