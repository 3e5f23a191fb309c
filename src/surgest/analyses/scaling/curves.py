"""Learning curves: their intervals, and how many cases a fitted curve needs to reach a target."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from surgest.analyses.scaling.result import BoundedCasesNeeded, CasesNeeded, CurveGain, Mean
from surgest.stats.bootstrap import bounds, mean_of_defined
from surgest.stats.estimate import Estimate

# The fit has three parameters.
MIN_SIZES = 4
# A power law is not followed further than this many times the most cases tried.
MAX_EXTRAPOLATION = 10
EXPONENTS = np.geomspace(0.05, 2, 40)
CEILING = 100

# A measure takes rows of the test cases, and gives a figure for each size and seed.
Measure = Callable[[np.ndarray], np.ndarray]


def mean_of_cases(scores: np.ndarray) -> Measure:
    """Return the measure that averages scores (sizes, seeds, cases) over the cases."""
    return lambda rows: np.apply_along_axis(mean_of_defined, -1, scores[..., rows])


def means_by_size(measure: Measure, groups: np.ndarray, seed: int) -> list[Mean]:
    """Return the mean over seeds for each size."""
    return [Mean(estimate=estimate) for estimate in _with_bounds(lambda means: means, measure, groups, seed)]


def gain(measure: Measure, since: int, groups: np.ndarray, seed: int) -> CurveGain:
    """Return the change from the size at the place `since` to the largest. Both have one test set."""
    (estimate,) = _with_bounds(lambda means: means[-1:] - means[since], measure, groups, seed)
    return CurveGain(since=since, estimate=estimate)


def cases_needed(
    sizes: np.ndarray, measure: Measure, groups: np.ndarray, targets: Sequence[float], seed: int, annotated: int = 0
) -> list[CasesNeeded]:
    """Return the cases needed for each target from 0 to 100, given that so many are `annotated` already."""
    if len(np.unique(sizes)) < MIN_SIZES:
        return []
    limit = math.ceil(MAX_EXTRAPOLATION * sizes.max())

    def needed(means: np.ndarray) -> np.ndarray:
        return np.minimum(_reached_at(sizes, means, np.array(targets, float)), limit + 1)

    def known(count: float) -> int | None:
        return math.ceil(count) if count <= limit else None

    def more(count: int | None) -> int | None:
        return count and max(0, count - annotated)

    results = []
    for target, estimate in zip(targets, _with_bounds(needed, measure, groups, seed), strict=True):
        cases, low, high = map(known, estimate)
        result = CasesNeeded(target=target, cases=cases, limit=limit, more_cases=more(cases))
        if estimate.has_interval:
            result = BoundedCasesNeeded(**dict(result), low=low, high=high, more_low=more(low), more_high=more(high))
        results.append(result)
    return results


def power_law(sizes: np.ndarray, means: np.ndarray) -> tuple[float, float, float]:
    """Fit top - gap / (cases + 1) ** exponent, which neither falls nor passes 100, and return those three."""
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
) -> list[Estimate]:
    """Return a statistic of the sizes' means. A resample draws the seeds anew too, since they are much of the doubt."""
    rng = np.random.default_rng(seed)

    def of_resample(rows: np.ndarray) -> np.ndarray:
        figures = measure(rows)
        return statistic(figures[:, rng.integers(figures.shape[1], size=figures.shape[1])].mean(axis=1))

    estimate = statistic(measure(np.arange(len(groups))).mean(axis=1))
    return list(map(Estimate, estimate.tolist(), *bounds(of_resample, groups, seed, random=True).tolist()))
