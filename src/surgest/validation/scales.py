"""The scale on which each measure is near enough normal for an interval, or for pooling (Snell et al. 2018)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit


class Scale(NamedTuple):
    name: str
    forward: Callable[[Any], Any]
    back: Callable[[Any], Any]
    derivative: Callable[[Any], Any]
    # The least and the most that a measure on this scale can be.
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def transformed(self, value: float, standard_error: float) -> tuple[float, float]:
        """Both on this scale, by the delta method. At the edge of the measure's range they are not finite."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(self.forward(np.float64(value))), float(standard_error * self.derivative(np.float64(value)))


PLAIN = Scale("own", lambda x: x, lambda x: x, lambda _: 1.0)
LOG = Scale("log", np.log, np.exp, lambda x: 1 / x, (0, np.inf))
LOGIT = Scale("logit", logit, expit, lambda x: 1 / (x * (1 - x)), (0, 1))
PERCENT = Scale("logit", lambda x: logit(x / 100), lambda x: 100 * expit(x), lambda x: 100 / (x * (100 - x)), (0, 100))
FISHER = Scale("Fisher's z", np.arctanh, np.tanh, lambda x: 1 / (1 - x**2), (-1, 1))

OF_OUTCOME_MEASURES = {
    **dict.fromkeys(("auc", "c_index", "uno_c_index", "accuracy", "brier"), LOGIT),
    **dict.fromkeys(("observed_over_expected", "mae"), LOG),
    "spearman": FISHER,
}


def outcome_scale(measure: str) -> Scale:
    return OF_OUTCOME_MEASURES.get(measure, PLAIN)


def recognition_scale(measure: str) -> Scale:
    return PERCENT
