"""What a study of one outcome works on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.kinds.registry import kind_of
from surgest.outcomes.settings import Outcome

MIN_CASES = 10


@dataclass(frozen=True)
class StudyData:
    """Three tables with one index: the cases that have both features and the outcome."""

    name: str
    outcome: Outcome
    # Columns: value, site, surgeon, operation, cluster and simulated.
    cases: pd.DataFrame
    features: pd.DataFrame
    # Numbers, with one column for each level of a category but its first.
    covariates: pd.DataFrame
    # The feature that is the case's length, if there is one.
    length: str | None
    # For each site of the whole cohort: cases, missing_outcome, missing_features, and studied.
    flow: pd.DataFrame

    @classmethod
    def of(
        cls,
        values: pd.Series,
        outcome: Outcome,
        cases: pd.DataFrame,
        features: pd.DataFrame,
        covariates: pd.DataFrame,
        length: str | None,
    ) -> Self:
        """`values` is named after the outcome. It and the other tables may hold more or fewer cases than `cases`."""
        cases = cases[["site", "surgeon", "operation", "cluster", "simulated"]].assign(value=values).sort_index()
        known, described = cases["value"].notna(), cases.index.isin(features.index)
        counts = {"cases": 1, "missing_outcome": ~known, "missing_features": ~described, "studied": known & described}
        flow = pd.DataFrame(counts).groupby(cases["site"]).sum()
        cases = cases[known & described]
        numbers = _as_numbers(covariates.reindex(cases.index))
        return cls(str(values.name), outcome, cases, features.loc[cases.index], numbers, length, flow)

    def subset(self, chosen: np.ndarray | pd.Series) -> Self:
        return replace(
            self, cases=self.cases[chosen], features=self.features[chosen], covariates=self.covariates[chosen]
        )

    @property
    def kind(self) -> OutcomeKind:
        return kind_of(self.outcome)

    @property
    def values(self) -> np.ndarray:
        return self.cases["value"].to_numpy(float)

    @property
    def clusters(self) -> np.ndarray:
        return pd.factorize(self.cases["cluster"], sort=True)[0]

    def obstacle(self) -> str | None:
        """Why these cases cannot be studied, if so."""
        if len(self.cases) < MIN_CASES:
            return f"{len(self.cases)} cases have both features and this outcome; at least {MIN_CASES} are needed"
        if self.cases["value"].nunique() < 2:
            return "every case has the same value"
        return None


def higher_half(values: np.ndarray) -> tuple[np.ndarray, float]:
    """The cases above a cut, and the cut that makes the two groups most even. Of a binary outcome, the yes."""
    cuts, counts = np.unique(values, return_counts=True)
    cut = cuts[np.abs(np.cumsum(counts) - len(values) / 2)[:-1].argmin()] if len(cuts) > 1 else cuts[0]
    return values > cut, float(cut)


def good_cases(values: np.ndarray, outcome: Outcome) -> np.ndarray:
    return higher_half(values)[0] == (outcome.better == "higher")


def _as_numbers(covariates: pd.DataFrame) -> pd.DataFrame:
    parts = [
        column
        if pd.api.types.is_numeric_dtype(column)
        else pd.get_dummies(column, name, ": ", drop_first=True, dtype=float).where(column.notna(), axis="index")
        for name, column in covariates.items()
    ]
    return pd.concat(parts, axis="columns") if parts else covariates
