"""A time to an event as one number, so that it fits wherever another outcome does. A censored time is negative."""

import numpy as np

# This stands for a censored time of 0, whose sign would be lost.
LEAST_TIME = 1e-12


def signed_times(times: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Return the times, with a minus sign where the event was not seen."""
    return np.where(events, times, -np.maximum(times, LEAST_TIME))


def times_and_events(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the times, and whether the event was seen at each."""
    return np.where(values == -LEAST_TIME, 0.0, np.abs(values)), values >= 0
