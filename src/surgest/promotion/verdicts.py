"""An interval against a margin: it passes inside the margin, fails beyond it, and otherwise cannot tell."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from scipy.special import ndtri

from surgest.stats.bootstrap import MIN_GROUPS
from surgest.stats.estimate import Estimate

PASS, FAIL, TOO_FEW = "pass", "FAIL", "too few cases"
# By how much a 95 % interval must be narrower than the distance to the margin, to clear it four times in five.
POWER_FACTOR = 1 + ndtri(0.8) / ndtri(0.975)
# Beyond so many times the cases at hand, a number would only say that the figure lies on the margin.
MAX_GROWTH = 100
NO_INTERVAL = f"an interval takes at least {MIN_GROUPS} operations, and as many with each answer of a binary outcome"


class Measurement(NamedTuple):
    """An estimate with the number of cases behind it, from which follows how many more would decide a gate."""

    estimate: Estimate
    cases: int

    def __neg__(self) -> "Measurement":
        return Measurement(Estimate(-self.estimate.value, -self.estimate.high, -self.estimate.low), self.cases)

    def __str__(self) -> str:
        if math.isnan(self.estimate.value):
            return "unknown"
        size = max(abs(figure) for figure in self.estimate if not math.isnan(figure))
        value, low, high = (f"{figure:z.{0 if size >= 200 else 1 if size >= 5 else 3}f}" for figure in self.estimate)
        return f"{value} ({low} to {high})" if self.estimate.has_interval else value


class Verdict(NamedTuple):
    """Whether an estimate passes, fails or rests on too few cases, and the figures behind that."""

    result: str
    detail: str
    # How far the figure itself lies inside the margin.
    slack: float = math.nan
    # How many cases would tell, if these are too few.
    cases_needed: int | None = None


def at_least(measured: Measurement, floor: float, detail: str) -> Verdict:
    return _judged(measured, floor, floor, detail)


def at_most(measured: Measurement, limit: float, detail: str) -> Verdict:
    return at_least(-measured, -limit, detail)


def between(measured: Measurement, floor: float, limit: float, detail: str) -> Verdict:
    return worst_of([at_least(measured, floor, detail), at_most(measured, limit, detail)])


def leads(measured: Measurement, baseline: float, margin: float, detail: str) -> Verdict:
    """Pass what is surely above the baseline and reaches the margin, and fail what surely does not reach it.

    Held to the baseline alone, a model that knows nothing would hardly ever fail, however many the cases.
    """
    return _judged(measured, baseline, baseline + margin, detail)


def worst_of(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the worst verdict, so that all must pass. Their slacks must have one unit."""
    order = (FAIL, TOO_FEW, PASS)
    return min(verdicts, key=lambda verdict: (order.index(verdict.result), verdict.cases_needed is None, verdict.slack))


def _judged(measured: Measurement, passes_above: float, fails_below: float, detail: str) -> Verdict:
    ((value, low, high), cases), slack = measured, measured.estimate.value - fails_below
    if math.isnan(value + low + high):
        return Verdict(TOO_FEW, f"{detail}; {NO_INTERVAL}", slack)
    if high < fails_below:
        return Verdict(FAIL, detail, slack)
    if low >= passes_above and slack >= 0:
        return Verdict(PASS, detail, slack)
    reach, distance = (value - low, value - passes_above) if slack >= 0 else (high - value, -slack)
    growth = (POWER_FACTOR * reach / distance) ** 2 if distance else math.inf
    if growth > MAX_GROWTH:
        needed = MAX_GROWTH * cases
        return Verdict(
            TOO_FEW, f"{detail}; so near the margin, it would take over {needed:,} cases to tell", slack, needed
        )
    needed = math.ceil(cases * growth)
    step = 10 ** max(len(str(needed)) - 2, 0)
    needed = math.ceil(needed / step) * step
    return Verdict(TOO_FEW, f"{detail}; it would take about {needed:,} cases to tell", slack, needed)
