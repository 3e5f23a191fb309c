"""Standard errors and intervals of a frozen model's measures, by leaving out one surgeon at a time.

A pooled analysis needs standard errors, and with few surgeons the jackknife's hold where the bootstrap's run small
(MacKinnon, Nielsen and Webb 2023).
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.special import stdtrit

from surgest.outcomes.dataset.study_data import Units
from surgest.stats.bootstrap import MIN_GROUPS
from surgest.validation.scales import Scale

# More units are left out several at a time (Kott 2001), since a C-index takes time by the square of the cases.
MAX_GROUPS = 100
Statistics = Callable[[np.ndarray], Mapping[str, float]]


def with_standard_errors(
    statistics: Statistics, units: Units, operations: Units, scale_of: Callable[[str], Scale]
) -> dict[str, Any]:
    """The named statistics of all rows, with each one's `standard_error` and 95 % `interval`.

    A few surgeons may agree by chance, so neither may be smaller than if all operations were independent.
    """
    estimates = {name: float(value) for name, value in statistics(np.arange(len(units.codes))).items()}
    tried = [units] if units.codes.max() == operations.codes.max() else [units, operations]
    errors = np.array([_standard_errors(statistics, each, len(estimates)) for each in tried])
    multiples = np.array([stdtrit(min(each.deciding, MAX_GROUPS) - 1, 0.975) for each in tried])
    largest, margins = errors.max(axis=0), (errors * multiples[:, None]).max(axis=0)
    return {
        **estimates,
        "interval": {
            name: _interval(value, margin, scale_of(name))
            for (name, value), margin in zip(estimates.items(), margins, strict=True)
        },
        "standard_error": dict(zip(estimates, largest.tolist(), strict=True)),
        "given_surgeons": units.given_surgeons,
    }


def _standard_errors(statistics: Statistics, units: Units, count: int) -> np.ndarray:
    if units.deciding < MIN_GROUPS:
        return np.full(count, np.nan)
    groups = units.codes % MAX_GROUPS
    without = np.array([list(statistics(np.flatnonzero(groups != each)).values()) for each in np.unique(groups)])
    errors = without.std(axis=0) * math.sqrt(len(without) - 1)
    # Where no unit makes a difference, as at an AUC of 1, nothing has been measured.
    return np.where(errors > 1e-12, errors, np.nan)


def _interval(value: float, margin: float, scale: Scale) -> dict[str, float]:
    centre, reach = scale.transformed(value, margin)
    # Beyond this, a log scale's bound would overflow.
    if not (math.isfinite(centre + reach) and centre + reach < 700):
        return {"low": math.nan, "high": math.nan}
    return {"low": float(scale.back(centre - reach)), "high": float(scale.back(centre + reach))}
