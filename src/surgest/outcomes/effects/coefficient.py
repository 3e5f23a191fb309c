"""A regression's coefficient with its uncertainty, from which an effect or a mean is reported."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtr, stdtrit

from surgest.outcomes.dataset.imputation import pooled, variance_between
from surgest.stats.estimate import Estimate


class Coefficient(NamedTuple):
    """A coefficient, such as the effect of one standard deviation of a feature: a difference, or the log of a ratio."""

    value: float = math.nan
    # These allow for surgeons and for the imputations.
    error: float = math.nan
    df: float = math.nan
    # This takes the cases to be independent.
    model_error: float = math.nan
    penalised: bool = False
    # Why it has no value or no error, or "".
    problem: str = ""

    @classmethod
    def pooled(cls, fits: Sequence[Self]) -> Self:
        """Return the coefficient of several imputations, by Rubin's rules. It has no value if one of them has none."""
        if refused := [fit for fit in fits if fit.problem]:
            return refused[0]
        values, errors, dfs, model_errors, penalised = np.array([fit[:-1] for fit in fits]).T
        value, error, df = map(float, pooled(values, errors, dfs))
        model_error = (np.mean(model_errors**2) + variance_between(values)) ** 0.5
        alone = "one surgeon's cases alone decide it, so nothing shows how surgeons differ in it"
        return cls(value, error, df, model_error, bool(penalised.any()), alone if math.isnan(error) else "")

    @property
    def bounds(self) -> np.ndarray:
        return self.value + np.array([-1, 1]) * stdtrit(self.df, 0.975) * self.error

    @property
    def p(self) -> float:
        return 2 * stdtr(self.df, -abs(self.value) / np.maximum(self.error, 1e-12))

    def estimate(self, per: float, is_ratio: bool) -> Estimate:
        """Return the effect of 1 / `per` standard deviations. A ratio that no number can hold is NaN."""
        figures = np.r_[self.value, self.bounds] / per
        if is_ratio:
            figures = np.exp(np.where(np.abs(figures) < math.log(np.finfo(float).max), figures, np.nan))
        return Estimate(*figures.tolist())


def widest(*coefficients: Coefficient) -> Coefficient:
    """Return the coefficient that has the widest interval, or one that has none."""
    return max(coefficients, key=lambda each: math.inf if math.isnan(each.error) else np.ptp(each.bounds))
