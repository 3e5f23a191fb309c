"""Regression on values that each case has at several visits, by generalised estimating equations (Liang and Zeger).

Any two of a case's visits have one working correlation. It is estimated by restricted Gaussian likelihood and not by
moments, since those are biased where attendance depends on earlier values. For least squares, the coefficients are
then those of a mixed model with a random intercept for each case.
"""

import math
from typing import NamedTuple

import numpy as np

from surgest.outcomes.regression.effect_models import MAX_ERROR, MAX_STEPS
from surgest.outcomes.regression.objectives import Objective
from surgest.stats.cluster_regression import Sandwich, sums_by_group

MAX_CORRELATION = 0.99
# No step moves a score further than the first, since a skewed feature would make it overshoot. The second ends the fit.
LONGEST_STEP, SHORTEST_STEP = 5, 1e-5
LEAST_WEIGHT, NUDGE = 1e-12, 1e-4


class RepeatedFit(NamedTuple):
    """A fitted regression. Its inputs and residuals are scaled and freed of the working correlation."""

    coefficients: np.ndarray
    inputs: np.ndarray
    residuals: np.ndarray
    # Whether some column separates the outcomes, so that the fit needed Firth's penalty.
    penalised: bool

    def model_errors(self, contrasts: np.ndarray) -> np.ndarray:
        """Return the errors of these (contrasts, columns), if the objective's variance and the correlation hold."""
        return np.sqrt((contrasts.T * np.linalg.solve(self.inputs.T @ self.inputs, contrasts.T)).sum(axis=0))

    def cluster_errors(self, contrasts: np.ndarray, clusters: np.ndarray) -> np.ndarray:
        """Return (contrasts, 2): each one's CR2 error and its degrees of freedom. A case must lie in one cluster."""
        basis, triangle = np.linalg.qr(self.inputs)
        sandwich = Sandwich(basis, clusters)
        errors = (sandwich.error(each, self.residuals[:, None]) for each in np.linalg.solve(triangle.T, contrasts.T).T)
        return np.array([(error.item(), df) for error, df in errors])


def fit_repeated(objective: Objective, inputs: np.ndarray, cases: np.ndarray) -> RepeatedFit | None:
    """Fit (rows, columns) of full rank, with any intercepts among them. `cases` numbers each row's case from 0.

    Where the equations have no solution with the correlation, they are solved without it. None means that they have
    none at all.
    """
    for penalised in (False, True):
        if independent := _solved(objective, inputs, None, np.zeros(inputs.shape[1]), penalised):
            return _solved(objective, inputs, cases, independent.coefficients, penalised) or independent
    return None


def _solved(
    objective: Objective, inputs: np.ndarray, cases: np.ndarray | None, coefficients: np.ndarray, penalised: bool
) -> RepeatedFit | None:
    """Return the solution by Fisher scoring, or None if it has no bound. Without `cases`, the rows are independent."""
    for _ in range(MAX_STEPS):
        scores = inputs @ coefficients
        gradient, weights = objective.derivatives(scores)
        roots = np.sqrt(weights.clip(min=LEAST_WEIGHT))
        both = np.column_stack([inputs * roots[:, None], -gradient / roots])
        both = both if cases is None else _decorrelated(both, cases)
        scaled, residuals = both[:, :-1], both[:, -1]
        inverse = np.linalg.inv(scaled.T @ scaled + LEAST_WEIGHT * np.eye(inputs.shape[1]))
        # The scores' errors tell separation. Those of the coefficients are also large where columns are much alike.
        if not ((inputs @ inverse) * inputs).sum(axis=1).max() < MAX_ERROR**2:
            return None
        pull = scaled.T @ residuals
        if penalised:
            # Firth's term is half of each leverage, times the slope of the log weight.
            slopes = np.log(objective.derivatives(scores + NUDGE)[1].clip(min=LEAST_WEIGHT) / roots**2) / NUDGE
            pull += inputs.T @ (((scaled @ inverse) * scaled).sum(axis=1) * slopes / 2)
        step = inverse @ pull
        if (length := np.abs(inputs @ step).max()) < SHORTEST_STEP:
            return RepeatedFit(coefficients + step, scaled, residuals, penalised)
        # Least squares needs no such care, and has the same weights everywhere.
        is_linear = np.array_equal(weights, objective.derivatives(scores + length)[1])
        coefficients = coefficients + step * (1 if is_linear else min(1, LONGEST_STEP / length))
    return None


def _decorrelated(both: np.ndarray, cases: np.ndarray) -> np.ndarray:
    """Return inputs with residuals for their last column, freed of the correlation under which these are likeliest."""
    from scipy.optimize import minimize_scalar

    sizes, sums = np.bincount(cases), sums_by_group(both, cases)
    distinct, counts = np.unique(sizes, return_counts=True)
    products, df = both.T @ both, len(both) - both.shape[1] + 1
    of_sums = np.array([sums[sizes == size].T @ sums[sizes == size] for size in distinct])

    def deviance(correlation: float) -> float:
        inflation = 1 + (distinct - 1) * correlation
        whitened = (products - (of_sums.T @ (correlation / inflation))) / (1 - correlation)
        of_inputs, of_both = np.linalg.slogdet(whitened[:-1, :-1])[1], np.linalg.slogdet(whitened)[1]
        of_cases = counts @ ((distinct - 1) * math.log(1 - correlation) + np.log(inflation))
        return of_cases + of_inputs + df * max(of_both - of_inputs, math.log(LEAST_WEIGHT))

    correlation = minimize_scalar(deviance, bounds=(0, MAX_CORRELATION), options={"xatol": 1e-7}).x
    shares = (1 - np.sqrt((1 - correlation) / (1 + (sizes - 1) * correlation))) / sizes
    return (both - (shares[:, None] * sums)[cases]) / math.sqrt(1 - correlation)
