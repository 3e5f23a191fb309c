"""The content of epsilon.json."""

from surgest.privacy.results import Attacks, Controls
from surgest.stats.results import Absent, Result, Skipped
from surgest.style.results import Forecasts, RivalForecasts


class EpsilonPoint(Result):
    """The style model's forecasts, and the attacks on it, under one epsilon. None stands for no private training."""

    epsilon: float | None
    utility: Forecasts
    attack: Attacks


class CountingBaselines(Result):
    """The forecasters that the private models are set beside."""

    majority: RivalForecasts
    bigram: RivalForecasts


class EpsilonCurve(Result):
    """What private training costs the style model, from the strongest protection to none."""

    points: list[EpsilonPoint]
    controls: Controls
    simulated: bool
    delta: float
    baselines: CountingBaselines


class NoCurve(Skipped):
    """The audit of a workspace with no style model, or with too few cases to attack it."""

    simulated: bool
    delta: float
    baselines: CountingBaselines | Absent
