"""The range that a feature had, so far into a case, among the cases with a good outcome."""

from collections.abc import Iterator, Mapping

import pandas as pd

from surgest.core.settings import Settings
from surgest.storage.schema import Stored

CHECKPOINTS = 10
MIN_CASES = 10
LOW, HIGH = 0.05, 0.95


class RunningRange(Settings):
    outcome: str
    feature: str
    at_s: float
    low: float
    high: float
    good_cases: int
    # Whether the whole case's feature is shown to go with the outcome.
    association_shown: bool
    # Version 1 does not say.
    higher_is_good: bool | None = None

    def flags(self, value: float) -> bool:
        """Return whether the value lies outside the range, on the side that goes with a poor outcome."""
        below, above = value < self.low - 1e-9, value > self.high + 1e-9
        return {True: below, False: above, None: below or above}[self.higher_is_good]


class RunningRanges(Stored):
    format_version: int = 2
    ranges: tuple[RunningRange, ...] = ()


def ranges_at(
    at_s: float, outcome: str, good: pd.DataFrame, higher_is_good: Mapping[str, bool]
) -> Iterator[RunningRange]:
    """Yield the range of each feature in `higher_is_good` that enough cases have.

    `good` has the features of the first `at_s` seconds of the good cases that last so long.
    """
    for feature, direction in higher_is_good.items():
        if len(values := good[feature].dropna()) >= MIN_CASES:
            low, high = values.quantile([LOW, HIGH])
            facts = {"outcome": outcome, "feature": feature, "at_s": at_s, "association_shown": True}
            yield RunningRange(**facts, low=low, high=high, good_cases=len(values), higher_is_good=direction)
