"""Intervals of the differences between two versions of a model.

They are Student's, with the jackknife over surgeons. Percentiles of a bootstrap run too narrow on the few cases
that a gate often has.
"""

import math

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from surgest.outcomes.cross_validation.within_folds import JACKKNIFE_FACTOR, agreements
from surgest.outcomes.dataset.study_data import Units, codes
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.promotion.verdicts import Measurement
from surgest.stats.bootstrap import MIN_GROUPS
from surgest.stats.estimate import Estimate
from surgest.stats.jackknife import jackknife_error, means_without


def score_difference(cases: pd.DataFrame, first: pd.DataFrame, second: pd.DataFrame) -> tuple[list[float], Measurement]:
    """Return each version's mean `score`, and the first less the second. With few surgeons, it is of those alone."""
    one, other = (each.loc[cases.index, "score"].to_numpy(float) for each in (first, second))
    units = codes(cases["cluster" if cases["cluster"].nunique() >= MIN_GROUPS else "operation"])
    value, count, reach = (one - other).mean(), units.max() + 1, math.nan
    if count >= MIN_GROUPS:
        reach = stdtrit(count - 1, 0.975) * jackknife_error(means_without(one - other, units, count))
    return [one.mean(), other.mean()], Measurement(Estimate(value, value - reach, value + reach), len(cases))


def ranking_difference(
    cases: pd.DataFrame, first: pd.DataFrame, second: pd.DataFrame, kind: OutcomeKind, *, cross_validated: bool
) -> tuple[list[float], Measurement]:
    """Return each version's headline, and the first less the second. Each ranks only within its own folds."""
    cases = cases.assign(value=first["value"].groupby(level=0).first())
    values, units = cases["value"].to_numpy(float), Units.of(cases, kind)
    measure, repeats = kind.scoring.headline_pairs(values), set(first["repeat"]) & set(second["repeat"])
    one, other = (
        agreements(cases, rows[rows["repeat"].isin(repeats)], ["prediction"], measure, units)["all", "prediction"]
        for rows in (first, second)
    )
    # Held-out cases train no model, so the variance that allows for training is taken out.
    reach = (one - other).margin / (1 if cross_validated else JACKKNIFE_FACTOR**0.5)
    # Two unlike models may rank a few cases alike by luck, and the jackknife then sees no variance. So the interval
    # leaves room for one case that they would rank differently, and less room the more their predictions correlate.
    deciding = max(kind.deciding_groups(values, np.arange(len(values))), 1)
    reach = np.maximum(reach, 2 / deciding * _unlikeness(first, second))
    scale, value = measure.best - measure.chance, one.value - other.value
    low, high = np.clip([value - reach, value + reach], -2, 2)
    difference = Measurement(Estimate(scale * value, scale * low, scale * high), len(cases))
    return [measure.from_agreement(each.value) for each in (one, other)], difference


def _unlikeness(first: pd.DataFrame, second: pd.DataFrame) -> float:
    """Return from 0 for predictions that correlate fully, to 1 for those that do not at all."""
    one, other = (rows["prediction"].astype(float).groupby(level=0).mean() for rows in (first, second))
    if np.allclose(one, other):
        return 0
    return (1 - np.clip(one.corr(other), 0, 1) ** 2) ** 0.5 if one.std() and other.std() else 1
