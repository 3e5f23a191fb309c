"""An interval against a margin: it passes inside the margin, fails beyond it, and otherwise cannot tell."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

from scipy.special import ndtri

from surgest.stats.bootstrap import MIN_GROUPS

PASS, FAIL, TOO_FEW = "pass", "FAIL", "too few cases"
# By how much a 95 % interval must be narrower than the distance to the margin, to clear it four times in five.
POWER_FACTOR = 1 + ndtri(0.8) / ndtri(0.975)
# Beyond so many times the cases at hand, a number would only say that the figure lies on the margin.
MAX_GROWTH = 100
NO_INTERVAL = f"an interval takes at least {MIN_GROUPS} operations, and as many with each answer of a binary outcome"


class Estimate(NamedTuple):
    """A figure with its 95 % interval. What is not known is NaN."""

    value: float
    low: float
    high: float
    cases: int

    @classmethod
    def of(cls, figures: Mapping[str, Any], name: str, cases: int) -> Self:
        """From figures as the metrics files hold them, with null for what is not known."""
        interval = figures.get("interval", {}).get(name, {})
        value, low, high = (
            math.nan if each is None else each for each in (figures.get(name), *map(interval.get, ("low", "high")))
        )
        return cls(value, low, high, cases)

    def __neg__(self) -> "Estimate":
        return Estimate(-self.value, -self.high, -self.low, self.cases)

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "unknown"
        size = max(abs(each) for each in self[:3] if not math.isnan(each))
        value, low, high = (f"{each:z.{0 if size >= 200 else 1 if size >= 5 else 3}f}" for each in self[:3])
        return value if math.isnan(self.low + self.high) else f"{value} ({low} to {high})"


class Verdict(NamedTuple):
    result: str
    detail: str
    # How far the figure itself lies inside the margin.
    slack: float = math.nan
    # With too few cases, how many would tell.
    cases_needed: int | None = None


def at_least(estimate: Estimate, floor: float, detail: str) -> Verdict:
    return _judged(estimate, floor, floor, detail)


def at_most(estimate: Estimate, limit: float, detail: str) -> Verdict:
    return at_least(-estimate, -limit, detail)


def between(estimate: Estimate, floor: float, limit: float, detail: str) -> Verdict:
    return worst_of([at_least(estimate, floor, detail), at_most(estimate, limit, detail)])


def leads(estimate: Estimate, baseline: float, margin: float, detail: str) -> Verdict:
    """It passes if it is surely above the baseline and reaches the margin, and fails if it surely does not reach it.

    Held to the baseline alone, a model that knows nothing would hardly ever fail, however many the cases.
    """
    return _judged(estimate, baseline, baseline + margin, detail)


def worst_of(verdicts: Iterable[Verdict]) -> Verdict:
    """All must pass, and one is enough to fail. Their slacks must have one unit."""
    order = (FAIL, TOO_FEW, PASS)
    return min(verdicts, key=lambda each: (order.index(each.result), each.cases_needed is None, each.slack))


def _judged(estimate: Estimate, passes_above: float, fails_below: float, detail: str) -> Verdict:
    (value, low, high, cases), slack = estimate, estimate.value - fails_below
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
