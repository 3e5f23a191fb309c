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

    clusters = np.unique(clusters, return_inverse=True)[1]

    def by_cluster(rows: np.ndarray) -> np.ndarray:
        sums = np.zeros((clusters.max() + 1, *rows.shape[1:]))
        np.add.at(sums, clusters, rows)
        return sums

    # A cluster's block of the hat matrix has the same non-zero eigenvalues as this far smaller matrix.
    leverages, directions = np.linalg.eigh(by_cluster(basis[:, :, None] * basis[:, None, :]))
    free = leverages < 1 - 1e-7
    inflation = np.where(free, 1 - leverages, np.inf) ** -0.5
    corrected = np.einsum("gij,gj,gj->gi", directions, inflation, directions[:, 0])
    scores = np.einsum("ni,ni->n", basis, corrected[clusters])
    projected = by_cluster(basis * scores[:, None])
    moments = np.diag(by_cluster(scores**2)) - projected @ projected.T
    decided_by_one = np.square(directions[:, 0][~free]).sum() > 1e-6
    cluster_error = np.linalg.norm(by_cluster(residuals * scores[:, None]), axis=0) / size
    return Slopes(
        coordinates[0] / size,
        residual_sd,
        residual_sd / size,
        plain_df,
        np.where(decided_by_one, np.nan, cluster_error),
        np.nan if decided_by_one else np.trace(moments) ** 2 / np.square(moments).sum(),
    )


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
