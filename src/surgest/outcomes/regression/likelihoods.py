"""The exact likelihoods of the ratios' regressions, and their maximum, with Firth's penalty where there is none.

statsmodels takes full Newton steps, which diverge on a skewed feature, and it has no such penalty.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit

from surgest.stats.censoring import times_and_events
from surgest.stats.survival import efron_fractions

MAX_STEPS, MAX_HALVINGS = 100, 40
# Newton's method has converged when a further step would gain less log-likelihood than this.
TOLERANCE = 1e-10
# Under separation the likelihood levels off, and the error grows without bound. No finite maximum has one this large.
MAX_ERROR = 100


class Point(NamedTuple):
    """A likelihood at given parameters, of which the first is the feature's coefficient."""

    parameters: np.ndarray
    log_likelihood: float
    gradient: np.ndarray
    information: np.ndarray
    # Each case's part in the score equations, and its weight in them.
    residuals: np.ndarray
    weights: np.ndarray

    @property
    def error(self) -> float:
        """Return the feature's standard error. A covariate's category that has only one outcome leaves it defined."""
        return float(np.sqrt(self.solved(np.eye(len(self.gradient))[0])[0].clip(min=0)) or math.inf)

    def solved(self, vector: np.ndarray) -> np.ndarray:
        return np.linalg.solve(self.information + 1e-12 * np.eye(len(vector)), vector)


class Likelihood(ABC):
    start: np.ndarray

    @abstractmethod
    def at(self, parameters: np.ndarray) -> Point: ...

    def maximum(self) -> Point | None:
        """Return the maximum by Newton's method with step halving, or None if the coefficient has no bound."""
        point = self.at(self.start)
        with np.errstate(all="ignore"):
            for _ in range(MAX_STEPS):
                step = point.solved(point.gradient)
                if step @ point.gradient < TOLERANCE:
                    return point if point.error < MAX_ERROR else None
                tries = (self.at(point.parameters + step / 2**halvings) for halvings in range(MAX_HALVINGS))
                least = point.log_likelihood - TOLERANCE
                if not (better := next((each for each in tries if least <= each.log_likelihood < math.inf), None)):
                    return None
                point = better
        return None

    def penalised_maximum(self) -> Point:
        """Return the maximum with half the log determinant of the information added (Firth 1993), which is finite."""
        from scipy.optimize import minimize

        def loss(parameters: np.ndarray) -> float:
            point = self.at(parameters)
            sign, size = np.linalg.slogdet(point.information)
            value = -point.log_likelihood - size / 2
            return value if sign > 0 and np.isfinite(value) else 1e10

        with np.errstate(all="ignore"):
            return self.at(minimize(loss, self.start, jac="3-point").x)


class ProportionalOdds(Likelihood):
    """Proportional odds, which for two levels is logistic regression. The parameters end with the cuts' thresholds."""

    def __init__(self, values: np.ndarray, design: np.ndarray) -> None:
        _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
        self.start = np.r_[np.zeros(design.shape[1]), logit(counts.cumsum()[:-1] / len(values))]
        cuts = np.arange(len(counts) - 1)
        self._upper, self._lower = (np.c_[-design, level[:, None] - below == cuts] for below in (0, 1))
        self._is_highest, self._is_lowest = level == len(cuts), level == 0

    def at(self, parameters: np.ndarray) -> Point:
        upper = np.where(self._is_highest, np.inf, self._upper @ parameters)
        lower = np.where(self._is_lowest, -np.inf, self._lower @ parameters)
        above, below, gap = expit(-upper), expit(lower), 1 / np.expm1(upper - lower)
        parts = (
            (self._upper, above * expit(upper)),
            (self._lower, below * expit(-lower)),
            (self._upper - self._lower, gap * (1 + gap)),
        )
        return Point(
            parameters,
            (log_expit(upper) + log_expit(-lower) - np.log1p(gap)).sum(),
            (above + gap) @ self._upper - (below + gap) @ self._lower,
            np.sum([(columns.T * weights) @ columns for columns, weights in parts], axis=0),
            below - above,
            parts[0][1] + parts[1][1],
        )


class ProportionalHazards(Likelihood):
    """Cox's partial likelihood, with Efron's handling of tied times and a baseline hazard for each stratum."""

    def __init__(self, values: np.ndarray, design: np.ndarray, strata: np.ndarray) -> None:
        times, self._seen = times_and_events(values)
        self.start, self._design = np.zeros(design.shape[1]), design
        # Each case's cell in a grid of strata by their own distinct times.
        self._strata = np.unique(strata, return_inverse=True)[1]
        distinct, cell = np.unique(np.c_[self._strata, times], axis=0, return_inverse=True)
        self._cells = self._strata, cell - distinct[:, 0].searchsorted(self._strata)
        self._shape = self._strata.max() + 1, self._cells[1].max() + 1
        events, self._gone = (
            np.flatnonzero(self._seen)[np.argsort(cell[self._seen], kind="stable")],
            np.zeros(len(times)),
        )
        self._gone[events] = efron_fractions(cell[events])

    def at(self, parameters: np.ndarray, event_weights: np.ndarray | float = 1.0) -> Point:
        """Return the likelihood. Weights by time give the derivatives of a coefficient that changes with it."""
        design, events, scores = self._design, self._seen * event_weights, self._design @ parameters
        highest = np.full(self._shape[0], -np.inf)
        np.maximum.at(highest, self._strata, scores)
        scores = scores - highest[self._strata]
        terms = np.exp(scores)[:, None] * np.c_[np.ones(len(scores)), design]
        at_risk = self._by_cell(terms)[:, ::-1].cumsum(axis=1)[:, ::-1][self._cells]
        at_risk -= self._gone[:, None] * self._by_cell(terms * self._seen[:, None])[self._cells]
        totals = np.where(self._seen, at_risk[:, 0], 1)
        means, steps = at_risk[:, 1:] / totals[:, None], events / totals
        unmet = self._seen * self._by_cell(steps * self._gone)[self._cells]
        expected = terms[:, 0] * (self._by_cell(steps).cumsum(axis=1)[self._cells] - unmet)
        return Point(
            parameters,
            events @ (scores - np.log(totals)),
            events @ (design - means),
            (design.T * expected) @ design - (means.T * events) @ means,
            events - expected,
            expected,
        )

    def _by_cell(self, values: np.ndarray) -> np.ndarray:
        sums = np.zeros((*self._shape, *values.shape[1:]))
        np.add.at(sums, self._cells, values)
        return sums
