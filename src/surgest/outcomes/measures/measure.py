"""The measures of an outcome model's predictions. A kind of outcome may define further ones in its own module."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from surgest.stats.estimate import Estimate
from surgest.stats.results import Estimates


class Scale(NamedTuple):
    """A scale on which a measure is near enough normal for an interval, or for pooling (Snell et al. 2018)."""

    name: str
    forward: Callable[[Any], Any]
    back: Callable[[Any], Any]
    derivative: Callable[[Any], Any]
    # The least and the most that a measure on this scale can be.
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def transformed(self, value: float, standard_error: float) -> tuple[float, float]:
        """Return a value and its standard error on this scale. At the edge of its bounds they are not finite."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(self.forward(np.float64(value))), float(standard_error * self.derivative(np.float64(value)))


PLAIN = Scale("own", lambda x: x, lambda x: x, lambda _: 1.0)
LOG = Scale("log", np.log, np.exp, lambda x: 1 / x, (0, np.inf))
LOGIT = Scale("logit", logit, expit, lambda x: 1 / (x * (1 - x)), (0, 1))
PERCENT = Scale("logit", lambda x: logit(x / 100), lambda x: 100 * expit(x), lambda x: 100 / (x * (100 - x)), (0, 100))
FISHER = Scale("Fisher's z", np.arctanh, np.tanh, lambda x: 1 / (1 - x**2), (-1, 1))


@dataclass(frozen=True)
class Measure:
    """A figure by which predictions are judged."""

    # Its key in the metrics, and its heading in a table.
    name: str
    title: str
    scale: Scale = PLAIN


@dataclass(frozen=True, kw_only=True)
class Headline(Measure):
    """A measure of ranking, which rises from `chance` as a model gets better. Verdicts and gates go by it."""

    chance: float
    # One sentence that tells a reader what its values mean.
    meaning: str
    # The gates' defaults: the least at any site, the least lead over chance, and the most below the champion.
    floor: float
    lead: float
    tolerance: float


class Performance(Estimates):
    """The estimates of one model's measures, which are looked up by the `Measure`."""

    def __getitem__(self, measure: Measure) -> Estimate:
        return self.estimates[measure.name]

    def __contains__(self, measure: Measure) -> bool:
        return measure.name in self.estimates


AUC = Headline(
    "auc",
    "AUC",
    LOGIT,
    chance=0.5,
    meaning="An AUC is the chance of ranking a case with yes above one with no: 0.5 is guessing, and 1 is always "
    "right.",
    floor=0.6,
    lead=0.1,
    tolerance=0.02,
)
C_INDEX = Headline(
    "c_index",
    "C-index",
    LOGIT,
    chance=0.5,
    meaning="A C-index is the chance of ranking two cases rightly: 0.5 is guessing, and 1 is always right.",
    floor=0.6,
    lead=0.1,
    tolerance=0.02,
)
SPEARMAN = Headline(
    "spearman",
    "Spearman correlation",
    FISHER,
    chance=0.0,
    meaning="A Spearman correlation of 0 is guessing, and 1 is a perfect ranking.",
    floor=0.2,
    lead=0.2,
    tolerance=0.03,
)
ACCURACY = Measure("accuracy", "Accuracy", LOGIT)
BRIER = Measure("brier", "Brier score", LOGIT)
MAE = Measure("mae", "Mean absolute error", LOG)
MEAN_ERROR = Measure("mean_error", "Predicted minus observed")
OBSERVED_OVER_EXPECTED = Measure("observed_over_expected", "Observed over expected", LOG)
CALIBRATION_INTERCEPT = Measure("calibration_intercept", "Calibration intercept")
CALIBRATION_SLOPE = Measure("calibration_slope", "Calibration slope")
# Every kind of outcome has these in a validation.
CALIBRATION = (OBSERVED_OVER_EXPECTED, CALIBRATION_INTERCEPT, CALIBRATION_SLOPE)
