"""Intervals of the differences between two versions of a model, and between groups of cases.

They are Student's, with the jackknife over surgeons. Percentiles of a bootstrap run too narrow on the few cases
that a gate often has.
"""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from surgest.outcomes.cross_validation.within_folds import JACKKNIFE_FACTOR, agreements
from surgest.outcomes.dataset.study_data import Units, codes
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.promotion.verdicts import Estimate
from surgest.stats.bootstrap import MIN_GROUPS


def score_difference(cases: pd.DataFrame, first: pd.DataFrame, second: pd.DataFrame) -> tuple[list[float], Estimate]:
    """Each version's mean `score`, and the first less the second. With few surgeons, it speaks for those alone."""
    own, other = (each.loc[cases.index, "score"].to_numpy(float) for each in (first, second))
    units = codes(cases["cluster" if cases["cluster"].nunique() >= MIN_GROUPS else "operation"])
    value, count, reach = (own - other).mean(), units.max() + 1, math.nan
    if count >= MIN_GROUPS:
        reach = stdtrit(count - 1, 0.975) * _standard_error(_means_without(own - other, units, count))
    return [own.mean(), other.mean()], Estimate(value, value - reach, value + reach, len(cases))


def ranking_difference(
    cases: pd.DataFrame, first: pd.DataFrame, second: pd.DataFrame, kind: OutcomeKind, *, cross_validated: bool
) -> tuple[list[float], Estimate]:
    """The same for an outcome's headline measure. Each version compares only the pairs within its own folds."""
    cases = cases.assign(value=first["value"].groupby(level=0).first())
    values, units = cases["value"].to_numpy(float), Units.of(cases, kind)
    measure, repeats = kind.scoring.headline_pairs(values), set(first["repeat"]) & set(second["repeat"])
    own, other = (
        agreements(cases, rows[rows["repeat"].isin(repeats)], ["prediction"], measure, units)["all", "prediction"]
        for rows in (first, second)
    )
    # Held-out cases train no model, so the variance that allows for training is taken out.
    reach = (own - other).margin / (1 if cross_validated else JACKKNIFE_FACTOR**0.5)
    # Two unlike models may rank a few cases alike by luck, and the jackknife then sees no variance. So the interval
    # leaves room for one case that they would rank differently, and less room the more their predictions correlate.
    deciding = max(kind.deciding_groups(values, np.arange(len(values))), 1)
    reach = np.maximum(reach, 2 / deciding * _unlikeness(first, second))
    scale, value = measure.best - measure.chance, own.value - other.value
    low, high = np.clip([value - reach, value + reach], -2, 2)
    found = Estimate(scale * value, scale * low, scale * high, len(cases))
    return [measure.from_agreement(each.value) for each in (own, other)], found


def gap_bounds(parts: np.ndarray, groups: Sequence[np.ndarray], clusters: np.ndarray) -> tuple[float, float]:
    """The 95 % bounds of the widest gap between the groups' means of `parts`. A group is a mask of the cases.

    The widest of many gaps is wide by chance, so the lower bound has Bonferroni's correction.
    """
    pairs, is_rate, found = list(combinations(groups, 2)), np.isin(parts, (0, 1)).all(), []
    for pair in pairs:
        units = np.unique(clusters[pair[0] | pair[1]])
        own, other = (_means_without(parts[each], units.searchsorted(clusters[each]), len(units)) for each in pair)
        error = _standard_error(own - other)
        if is_rate:
            # Agresti and Caffo's, since a rate of 0 or 1 shows no variance.
            rates = [((parts[each].sum() + 1) / (each.sum() + 2), each.sum() + 2) for each in pair]
            error = max(error, sum(rate * (1 - rate) / count for rate, count in rates) ** 0.5)
        gap = abs(parts[pair[0]].mean() - parts[pair[1]].mean())
        freedom = min(len(np.unique(clusters[each])) for each in pair) - 1
        found.append((gap - stdtrit(freedom, 1 - 0.025 / len(pairs)) * error, gap + stdtrit(freedom, 0.975) * error))
    low, high = np.max(found, axis=0) if found else (math.nan, math.nan)
    return float(np.maximum(low, 0)), float(np.minimum(high, 1 if is_rate else math.inf))


def _means_without(values: np.ndarray, units: np.ndarray, count: int) -> np.ndarray:
    """The mean without each of so many units."""
    return (values.sum() - np.bincount(units, values, count)) / (len(values) - np.bincount(units, minlength=count))


def _standard_error(replicates: np.ndarray) -> float:
    return float((len(replicates) - 1) * replicates.var()) ** 0.5


def _unlikeness(first: pd.DataFrame, second: pd.DataFrame) -> float:
    """From 0 for predictions that correlate fully, to 1 for those that do not at all."""
    own, other = (rows["prediction"].astype(float).groupby(level=0).mean() for rows in (first, second))
    if np.allclose(own, other):
        return 0
    return (1 - np.clip(own.corr(other), 0, 1) ** 2) ** 0.5 if own.std() and other.std() else 1
