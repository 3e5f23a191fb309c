"""The range that a feature had, so far into a case, among the cases with a good outcome."""

from collections.abc import Iterator, Mapping

import pandas as pd

from surgest.storage.schema import Settings, Stored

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


class RunningRanges(Stored):
    ranges: tuple[RunningRange, ...] = ()


def ranges_at(at_s: float, outcome: str, good: pd.DataFrame, shown: Mapping[str, bool]) -> Iterator[RunningRange]:
    """`good` has the features of the first `at_s` seconds of the good cases that last so long."""
    for feature, is_shown in shown.items():
        if len(values := good[feature].dropna()) >= MIN_CASES:
            low, high = values.quantile([LOW, HIGH])
            facts = {"outcome": outcome, "feature": feature, "at_s": at_s, "association_shown": is_shown}
            yield RunningRange(**facts, low=low, high=high, good_cases=len(values))
