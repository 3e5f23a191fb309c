"""Mechanisms that spend a budget of zero-concentrated differential privacy (zCDP; Bun and Steinke 2016).

Two tables are neighbours if one has a row more. The costs of mechanisms, rho, add up.
"""

import math

import numpy as np

RENYI_ORDERS = 1 + np.geomspace(1e-3, 1e4, 2000)


def rho_of(epsilon: float, delta: float) -> float:
    """Return the largest rho that gives (epsilon, delta)-DP, by Canonne, Kamath and Steinke's conversion (2020)."""
    return float(np.max((epsilon - _slack(delta)) / RENYI_ORDERS))


def epsilon_of(rho: float, delta: float) -> float:
    return float(np.min(rho * RENYI_ORDERS + _slack(delta)))


def _slack(delta: float) -> np.ndarray:
    return np.log1p(-1 / RENYI_ORDERS) - np.log(delta * RENYI_ORDERS) / (RENYI_ORDERS - 1)


class Budget:
    """A budget of rho, of which each mechanism takes a share. None runs once it is spent."""

    def __init__(self, rho: float, rng: np.random.Generator) -> None:
        self.rho, self.rng, self.spent = rho, rng, 0.0

    def noise_sd(self, sensitivity: float, share: float) -> float:
        return sensitivity / math.sqrt(2 * share * self.rho)

    def gaussian(self, values: np.ndarray, sensitivity: float, share: float) -> np.ndarray:
        """Return the values with Gaussian noise, given that a row moves them by at most `sensitivity` in length."""
        self._spend(share)
        return values + self.rng.normal(0, self.noise_sd(sensitivity, share), values.shape)

    def best(self, scores: np.ndarray, score_range: float, share: float, count: int = 1) -> np.ndarray:
        """Return the places of `count` high scores, by the exponential mechanism run so many times.

        What a row adds to any two scores differs by at most `score_range`. Each pick then costs epsilon squared over 8
        (Cesar and Rogers 2021), and one draw of Gumbel noise makes them all (Durfee and Rogers 2019).
        """
        self._spend(share)
        epsilon = math.sqrt(8 * share * self.rho / count)
        return np.argsort(-(epsilon * scores / score_range + self.rng.gumbel(size=len(scores))))[:count]

    def median(self, values: np.ndarray, grid: np.ndarray, share: float) -> float:
        """Return a noisy median, as a point of an ascending grid that was fixed beforehand. NaN is left out."""
        return float(grid[self.best(median_scores(values, grid), 1, share)[0]])

    def _spend(self, share: float) -> None:
        self.spent += share
        if self.spent > 1 + 1e-9:
            raise RuntimeError("the privacy budget is overspent")


def median_scores(values: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Return minus the number of values on the fuller side of each point. A row more lowers each by 1 or by 0."""
    nearest = ((grid[1:] + grid[:-1]) / 2).searchsorted(values[~np.isnan(values)])
    counts = np.bincount(nearest, minlength=len(grid))
    return -np.maximum(counts.cumsum() - counts, counts.sum() - counts.cumsum())
