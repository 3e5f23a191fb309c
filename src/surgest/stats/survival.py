"""Censored times, and estimates from them.

A time to an event is one number, so that it fits wherever another outcome does. A censored time is negative.
"""

from typing import NamedTuple, Self

import numpy as np

# This stands for a censored time of 0, whose sign would be lost.
LEAST_TIME = 1e-12


def signed_times(times: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Return the times, with a minus sign where the event was not seen."""
    return np.where(events, times, -np.maximum(times, LEAST_TIME))


def times_and_events(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the times, and whether the event was seen at each."""
    return np.where(values == -LEAST_TIME, 0.0, np.abs(values)), values >= 0


class LifeTable(NamedTuple):
    """The counts of cases at each distinct time, in order."""

    times: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray
    censored: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        times, seen = times_and_events(values)
        distinct, place, leaving = np.unique(times, return_inverse=True, return_counts=True)
        events = np.bincount(place, seen)
        return cls(distinct, leaving[::-1].cumsum()[::-1], events, leaving - events)

    def survival(self, times: np.ndarray | float) -> np.ndarray:
        """Return Kaplan and Meier's share of the cases that are still without the event at these times."""
        return self._step(np.cumprod(1 - self.events / self.at_risk), times, 1)

    def cumulative_hazard(self, times: np.ndarray | float) -> np.ndarray:
        """Return Nelson and Aalen's cumulative hazard at these times."""
        return self._step(np.cumsum(self.events / self.at_risk), times, 0)

    def still_followed(self, times: np.ndarray) -> np.ndarray:
        """Return the chance of not having been censored before each time."""
        kept = np.cumprod(1 - self.censored / np.maximum(self.at_risk - self.events, 1))
        return np.append(1, kept)[self.times.searchsorted(times, "left")]

    def reaches(self, time: float) -> bool:
        """Return whether the cases were followed for long enough to say how many are without the event by then."""
        return bool(self.times[-1] >= time or not self.censored[-1])

    def pseudo_values(self, values: np.ndarray, horizon: float) -> np.ndarray:
        """Return for each case a stand-in for "no event by the horizon", whose mean is the Kaplan-Meier estimate.

        They are the infinitesimal jackknife's (Andersen and Pohar Perme 2010), and are 1 or 0 without censoring.
        """
        times, seen = times_and_events(values)
        left = np.maximum(self.at_risk - self.events, 1)
        expected = self._step(np.cumsum(self.events / self.at_risk / left), np.minimum(times, horizon), 0)
        observed = (seen & (times <= horizon)) / left[self.times.searchsorted(times)]
        return self.survival(horizon) * (1 - len(values) * (observed - expected))

    def _step(self, heights: np.ndarray, times: np.ndarray | float, first: float) -> np.ndarray:
        return np.append(first, heights)[self.times.searchsorted(times, "right")]


def efron_fractions(event_times: np.ndarray) -> np.ndarray:
    """Return for each of these sorted times the share of the events tied with it that count as having come before."""
    first, last = (event_times.searchsorted(event_times, side) for side in ("left", "right"))
    return (np.arange(len(event_times)) - first) / (last - first)
