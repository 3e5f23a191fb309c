"""Summaries of a sample. A statistic that is undefined is NaN, never zero."""

import math

import numpy as np

from surgest.core.timeline import TIME_TOLERANCE_S


def summarise(values_s: np.ndarray) -> dict[str, float]:
    """Return a sample's summaries, with the SD and the bias-corrected skewness and kurtosis as pandas defines them."""
    summary = dict.fromkeys(("mean", "std", "min", "max", "median", "skew", "kurt"), math.nan)
    ordered = sorted(values_s.tolist())
    n = len(ordered)
    if n == 0:
        return summary
    mean = math.fsum(ordered) / n
    summary.update(mean=mean, min=ordered[0], max=ordered[-1], median=(ordered[n // 2] + ordered[~(n // 2)]) / 2)
    if n == 1:
        return summary
    # Equal times differ in their last digits after subtraction, and the shape of that noise means nothing.
    if ordered[-1] - ordered[0] < 5 * TIME_TOLERANCE_S:
        return summary | {"std": 0.0}
    m2, m3, m4 = (math.fsum((value - mean) ** power for value in ordered) / n for power in (2, 3, 4))
    summary["std"] = math.sqrt(m2 * n / (n - 1))
    if n > 2:
        summary["skew"] = m3 / m2**1.5 * math.sqrt(n * (n - 1)) / (n - 2)
    if n > 3:
        summary["kurt"] = ((n + 1) * (m4 / m2**2 - 3) + 6) * (n - 1) / ((n - 2) * (n - 3))
    return summary


def entropy_bits(counts: np.ndarray) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(shares @ np.log2(1 / shares)) if len(shares) else math.nan


def shares_of(counts: np.ndarray, totals: np.ndarray | int) -> np.ndarray:
    return np.divide(counts, totals, out=np.full(np.shape(counts), np.nan), where=np.asarray(totals) > 0)
