"""Learning curves: their intervals, and how many cases a fitted curve needs to reach a target."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from surgest.stats.bootstrap import MIN_GROUPS, bounds, mean_of_defined

# The fit has three parameters.
MIN_SIZES = 4
# A power law is not followed further than this many times the most cases tried.
MAX_EXTRAPOLATION = 10
EXPONENTS = np.geomspace(0.05, 2, 40)
CEILING = 100

# Takes rows of the test cases, and gives a figure for each size and seed.
Measure = Callable[[np.ndarray], np.ndarray]


def resampled_units(test: pd.DataFrame) -> tuple[str, np.ndarray]:
    """Surgeons if there are enough. Otherwise cases, and an interval then speaks for these surgeons alone."""
    enough = test["cluster"].nunique() >= MIN_GROUPS
    return "surgeons" if enough else "cases", pd.factorize(test["cluster" if enough else "operation"], sort=True)[0]


def mean_of_cases(scores: np.ndarray) -> Measure:
    """Of scores (sizes, seeds, cases)."""
    return lambda rows: np.apply_along_axis(mean_of_defined, -1, scores[..., rows])


def points(measure: Measure, groups: np.ndarray, seed: int) -> list[dict[str, float]]:
    """For each size, the `mean` over seeds, and its `low` and `high`."""
    means, (lows, highs) = _with_bounds(lambda means: means, measure, groups, seed)
    return [{"mean": mean, "low": low, "high": high} for mean, low, high in zip(means, lows, highs, strict=True)]


def gain(measure: Measure, since: int, groups: np.ndarray, seed: int) -> dict[str, float]:
    """From the size at the place `since` to the largest. Both are tried on the same cases, so it is paired."""
    (mean,), ((low,), (high,)) = _with_bounds(lambda means: means[-1:] - means[since], measure, groups, seed)
    return {"since": since, "mean": mean, "low": low, "high": high}


def cases_needed(
    sizes: np.ndarray, measure: Measure, groups: np.ndarray, targets: Sequence[float], seed: int
) -> list[dict[str, Any]]:
    """For each target from 0 to 100: `cases`, `low` and `high`. One that is None lies beyond `limit`, or nowhere."""
    if len(np.unique(sizes)) < MIN_SIZES:
        return []
    limit = math.ceil(MAX_EXTRAPOLATION * sizes.max())

    def needed(means: np.ndarray) -> np.ndarray:
        return np.minimum(_reached_at(sizes, means, np.array(targets, float)), limit + 1)

    def known(count: float) -> int | None:
        return math.ceil(count) if count <= limit else None

    counts, (lows, highs) = _with_bounds(needed, measure, groups, seed)
    return [
        {"target": target, "cases": known(count), "limit": limit}
        | ({} if math.isnan(low) else {"low": known(low), "high": known(high)})
        for target, count, low, high in zip(targets, counts, lows, highs, strict=True)
    ]


def power_law(sizes: np.ndarray, means: np.ndarray) -> tuple[float, float, float]:
    """The `top`, `gap` and `exponent` of top - gap / (cases + 1) ** exponent, which neither falls nor passes 100."""
    shapes = (sizes + 1.0) ** -EXPONENTS[:, None]
    centred = shapes - shapes.mean(axis=1, keepdims=True)
    gaps = np.maximum(-centred @ means / (centred**2).sum(axis=1), 0)
    tops = np.minimum(means.mean() + gaps * shapes.mean(axis=1), CEILING)
    gaps = np.maximum(((tops[:, None] - means) * shapes).sum(axis=1) / (shapes**2).sum(axis=1), 0)
    best = ((tops[:, None] - gaps[:, None] * shapes - means) ** 2).sum(axis=1).argmin()
    return tops[best], gaps[best], EXPONENTS[best]


def _reached_at(sizes: np.ndarray, means: np.ndarray, targets: np.ndarray) -> np.ndarray:
    top, gap, exponent = power_law(sizes, means)
    with np.errstate(all="ignore"):
        counts = np.where(targets < top, (gap / (top - targets)) ** (1 / exponent) - 1, np.inf)
    # The measured points overrule the fitted curve, and nothing is known of fewer cases than were tried.
    stays_above = np.minimum.accumulate(means[::-1])[::-1] >= targets[:, None]
    return np.clip(counts, sizes.min(), np.where(stays_above, sizes, np.inf).min(axis=1))


def _with_bounds(
    statistic: Callable[[np.ndarray], np.ndarray], measure: Measure, groups: np.ndarray, seed: int
) -> tuple[list[float], list[list[float]]]:
    """Each resample draws the seeds anew too, since which cases train is much of the uncertainty."""
    rng = np.random.default_rng(seed)

    def of_resample(rows: np.ndarray) -> np.ndarray:
        figures = measure(rows)
        return statistic(figures[:, rng.integers(figures.shape[1], size=figures.shape[1])].mean(axis=1))

    estimate = statistic(measure(np.arange(len(groups))).mean(axis=1))
    return estimate.tolist(), bounds(of_resample, groups, seed, random=True).tolist()
