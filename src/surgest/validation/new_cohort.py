"""The cases that a frozen model is validated on, and why some get no prediction."""

from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

CASE_COLUMNS = ["site", "surgeon", "operation", "cluster", "simulated"]
REASONS = {
    "trained_the_model": "trained the model, or share a patient or a video with a case that did",
    "no_video": "have no video, or one in which the step is absent",
    "no_operation": "have no video, or one too short to be taken for an operation",
    "unreadable_video": "have a video that could not be decoded",
    "unfamiliar": "have a video unlike those that the recogniser learned from",
    "no_timeline": "have no timeline of the origin that the other cases have",
    "no_phases": "have no phases, whose lengths the model takes",
    "no_sensors": "have no sensor table, whose motion metrics the model takes",
    "no_tracks": "have no further tracks, whose features the model takes",
    "no_features": "have none of the model's features",
    "landmark": "ended, or had their event, before the model's landmark",
    "length": "are under half or over twice as long as the cases that the model learned from",
    "covariate": "lack a covariate, or have a category of one that the model never saw",
}


@dataclass(frozen=True)
class NewCohort:
    """The tables of a cohort, which share one index of case ids."""

    # It has the CASE_COLUMNS.
    cases: pd.DataFrame
    # The model's outcomes that the cohort has.
    outcomes: pd.DataFrame
    # They have the model's spelling of each category.
    covariates: pd.DataFrame
    attributes: pd.DataFrame
    notes: list[str]

    def linked_to(self, case_ids: Collection[str]) -> pd.Index:
        """Return these cases, and all that share a patient or a video with one."""
        operations = self.cases["operation"]
        return operations.index[operations.isin(operations[operations.index.isin(case_ids)])]

    def reasons(self, **case_ids: Collection[str]) -> pd.Series:
        """Return for each case the first of these reasons that lists it, or NaN."""
        first = pd.Series(index=self.cases.index, dtype=object)
        for reason, listed in case_ids.items():
            first[first.isna() & first.index.isin(listed)] = reason
        return first


def count_reasons(reasons: pd.Series) -> dict[str, int]:
    counts = reasons.value_counts()
    return {reason: int(counts[reason]) for reason in sorted(counts.index, key=list(REASONS).index)}
