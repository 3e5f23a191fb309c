"""What a study of one outcome works on."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from surgest.core.bootstrap import MIN_GROUPS
from surgest.features.families import family_of
from surgest.outcomes.covariates import Levels, as_numbers, levels_of
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.kinds.registry import kind_of
from surgest.outcomes.predictor import Predictor
from surgest.outcomes.sample_size.adequacy import intraclass_correlation
from surgest.outcomes.settings import Outcome, OutcomeModelSettings

MIN_CASES = 10


class Units(NamedTuple):
    """What a study's intervals take to be independent: its surgeons, or its operations if the surgeons are too few."""

    # Each case's, from 0.
    codes: np.ndarray
    # How many of them an interval rests on.
    deciding: int
    # Whether they are operations, so that an interval says nothing of other surgeons.
    given_surgeons: bool

    @classmethod
    def of(cls, cases: pd.DataFrame, kind: OutcomeKind) -> Self:
        values, clusters, operations = cases["value"].to_numpy(), codes(cases["cluster"]), codes(cases["operation"])
        counted = _counting_as_surgeons(cases)
        deciding = kind.deciding_groups(values[counted], clusters[counted])
        if deciding < MIN_GROUPS and clusters.max() < operations.max():
            return cls(operations, kind.deciding_groups(values, operations), given_surgeons=True)
        return cls(clusters, deciding, given_surgeons=False)


@dataclass(frozen=True)
class StudyData:
    """Three tables with one index: the cases that have both features and the outcome."""

    name: str
    outcome: Outcome
    # Columns: value, site, surgeon, operation, cluster and simulated.
    cases: pd.DataFrame
    features: pd.DataFrame
    # The covariates as they were read, and their categories.
    clinical: pd.DataFrame
    levels: Levels
    # The feature that is the case's length, if there is one.
    length: str | None
    # For each site of the whole cohort: cases; the first of missing_outcome, unfamiliar and missing_features that
    # left a case out; and studied.
    flow: pd.DataFrame
    # The features that agree poorly with those of annotated timelines.
    unreliable: frozenset[str] = frozenset()
    # The covariates that were left out, since no two cases are known to differ in them.
    constant_covariates: tuple[str, ...] = ()
    # Another hospital's model, if the study is of its recalibration.
    start: Predictor | None = None

    @classmethod
    def of(
        cls,
        values: pd.Series,
        outcome: Outcome,
        cases: pd.DataFrame,
        features: pd.DataFrame,
        covariates: pd.DataFrame,
        length: str | None,
        unreliable: frozenset[str] = frozenset(),
        unfamiliar: Collection[str] = (),
    ) -> Self:
        """`values` is named after the outcome. It and the other tables may hold more or fewer cases than `cases`.

        `unfamiliar` are the cases whose features were left out since their video is out of distribution.
        """
        cases = cases[["site", "surgeon", "operation", "cluster", "simulated"]].assign(value=values).sort_index()
        known, described = cases["value"].notna(), cases.index.isin(features.index)
        flagged = cases.index.isin(list(unfamiliar))
        counts = {
            "cases": 1,
            "missing_outcome": ~known,
            "unfamiliar": known & ~described & flagged,
            "missing_features": known & ~described & ~flagged,
            "studied": known & described,
        }
        flow = pd.DataFrame(counts).groupby(cases["site"]).sum()
        # From all the known values, so that the studies of annotated and predicted timelines ask the same question.
        outcome = kind_of(outcome).settled(cases["value"][known].to_numpy(float))
        cases = cases[known & described]
        features, clinical = features.loc[cases.index], covariates.reindex(cases.index)
        constant = tuple(name for name in clinical if clinical[name].nunique() < 2)
        clinical = clinical.drop(columns=list(constant))
        levels = levels_of(clinical)
        return cls(str(values.name), outcome, cases, features, clinical, levels, length, flow, unreliable, constant)

    def subset(self, chosen: np.ndarray | pd.Series) -> Self:
        return replace(self, cases=self.cases[chosen], features=self.features[chosen], clinical=self.clinical[chosen])

    @property
    def kind(self) -> OutcomeKind:
        return kind_of(self.outcome)

    @property
    def values(self) -> np.ndarray:
        return self.cases["value"].to_numpy(float)

    @cached_property
    def covariates(self) -> pd.DataFrame:
        return as_numbers(self.clinical, self.levels)

    @property
    def inputs(self) -> pd.DataFrame:
        """All that a model may read."""
        return self.covariates.join(self.features)

    @property
    def clusters(self) -> np.ndarray:
        return codes(self.cases["cluster"])

    @property
    def surgeons(self) -> np.ndarray:
        return surgeon_codes(self.cases)

    @property
    def surgeon_count(self) -> int:
        return self.cases["cluster"][_counting_as_surgeons(self.cases)].nunique()

    @property
    def units(self) -> Units:
        return Units.of(self.cases, self.kind)

    @property
    def design(self) -> dict[str, Any]:
        """What the formulas of sample size need to know of a cohort."""
        caseloads = np.bincount(codes(self.cases["cluster"][_counting_as_surgeons(self.cases)]))
        return {
            "endpoint": self.kind.endpoint(self.values),
            "cases": len(self.cases),
            "surgeons": len(caseloads),
            "icc": intraclass_correlation(self.kind.order(self.values), self.clusters),
            "caseload_cv": caseloads.std() / caseloads.mean(),
        }

    def model_features(self, settings: OutcomeModelSettings) -> list[str]:
        """Those that a model may use."""
        if self.start:
            return [name for name in self.start.features if name in self.features]
        families, left_out = settings.feature_families, () if settings.keep_unreliable else self.unreliable
        names = [
            name for name in self.features if name not in left_out and (not families or family_of(name) in families)
        ]
        # The cases decide which labels the tracks have, so a private model's inputs could name one patient's.
        return [name for name in names if family_of(name) != "tracks"] if settings.private.epsilon else names

    def good_and_poor(self) -> tuple[np.ndarray, np.ndarray]:
        """Which cases have the good outcome, and which the poor one. A censored case may have neither."""
        above = self.kind.above(self.values, self.kind.cut(self.values))
        return (above == 1, above == 0) if self.outcome.better == "higher" else (above == 0, above == 1)

    def obstacle(self) -> str | None:
        """Why these cases cannot be studied, if so."""
        if len(self.cases) < MIN_CASES:
            return f"{len(self.cases)} cases have both features and this outcome; at least {MIN_CASES} are needed"
        return self.kind.cohort_obstacle(self.values)


def codes(names: pd.Series) -> np.ndarray:
    return pd.factorize(names, sort=True)[0]


def _counting_as_surgeons(cases: pd.DataFrame) -> np.ndarray:
    """A few cases that name no surgeon are no further surgeons. Where most name none, each has to count as one."""
    named = (cases["surgeon"] != "").to_numpy()
    return named | (2 * named.sum() <= len(named))


def surgeon_codes(cases: pd.DataFrame) -> np.ndarray:
    """An operation that names no surgeon counts as one surgeon's only one."""
    return codes(cases["surgeon"].where(cases["surgeon"] != "", "case:" + cases["operation"].astype("str")))
