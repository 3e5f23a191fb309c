"""What a study of one outcome works on."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from surgest.cohort.dictionary.description import Dictionary
from surgest.features.families import family_of
from surgest.outcomes.dataset.screening import same_quantities
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.kinds.registry import Outcome, kind_of
from surgest.outcomes.learners.covariates import Levels, as_numbers, levels_of
from surgest.outcomes.learners.predictor import Predictor
from surgest.outcomes.sample_size.adequacy import StudyDesign
from surgest.outcomes.settings import OutcomeModelSettings
from surgest.stats.bootstrap import MIN_GROUPS
from surgest.stats.intraclass_correlation import intraclass_correlation

MIN_CASES = 10


class Landmark(NamedTuple):
    """A time up to which each case gives features. Only the cases that are still under way then are studied."""

    time_s: float
    # The lengths of the whole cases, by id.
    lengths_s: pd.Series
    # The cases whose outcome is known from elsewhere to have been decided by then.
    decided: Collection[str] = ()

    def settled(self, values: pd.Series, outcome: Outcome) -> Outcome:
        """Return the outcome, with whatever its kind needs to know at a landmark filled in from these values."""
        return outcome.with_options(kind_of(outcome).at_landmark(values, self.lengths_s, self.time_s))

    def ended_before(self, values: pd.Series, outcome: Outcome) -> pd.Index:
        """Return the cases that were over by the landmark, or whose outcome was decided by then."""
        ended = self.lengths_s.index[self.lengths_s < self.time_s]
        return ended.union(kind_of(outcome).decided_by(values, self.time_s)).union(list(self.decided))


class Units(NamedTuple):
    """What a study's intervals take to be independent: its surgeons, or its operations if the surgeons are too few."""

    # Each case's unit, from 0.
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
    # The feature that is the case's length, if there is one. At a landmark, the length is not yet known.
    length: str | None
    # For each site of the whole cohort: cases; the first of missing_outcome, unfamiliar, before_landmark and
    # missing_features that left a case out; and studied.
    flow: pd.DataFrame
    # The features that agree poorly with those of annotated timelines.
    unreliable: frozenset[str] = frozenset()
    # The covariates that were left out, since no two cases are known to differ in them.
    constant_covariates: tuple[str, ...] = ()
    # Another hospital's model, if the study is of its recalibration.
    start: Predictor | None = None
    # The descriptions of the outcome's and the covariates' columns, and of a plain table's features.
    dictionary: Dictionary = field(default_factory=Dictionary)
    landmark: Landmark | None = None
    # The cases that ended or had their event before it.
    before_landmark: frozenset[str] = frozenset()
    # What the pages call the features, in the plural.
    subject: str = "gestures"
    # For an outcome at several visits: the study of the cases that were seen at any, and their values by visit.
    followed: "tuple[StudyData, pd.DataFrame] | None" = None
    # The same measure at other visits, where those are outcomes of their own. The tests are corrected for them.
    other_visits: tuple[str, ...] = ()
    _distinct: dict[tuple[tuple[str, ...], bool], list[str]] = field(default_factory=dict, init=False, repr=False)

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
        landmark: Landmark | None = None,
        dictionary: Dictionary | None = None,
    ) -> Self:
        """Gather a study's data. `values` is named after the outcome, and no table need have just the `cases`.

        `unfamiliar` are the cases whose features were left out since their video is out of distribution.
        """
        cases = cases[["site", "surgeon", "operation", "cluster", "simulated"]].assign(value=values).sort_index()
        dictionary = dictionary or Dictionary()
        outcome = outcome.described(str(values.name), dictionary)
        outcome = landmark.settled(values, outcome) if landmark else outcome
        early = cases.index.isin(landmark.ended_before(values, outcome) if landmark else ())
        known, described = cases["value"].notna(), cases.index.isin(features.index) & ~early
        flagged = cases.index.isin(list(unfamiliar))
        counts = {
            "cases": 1,
            "missing_outcome": ~known,
            "unfamiliar": known & ~described & flagged,
            **({"before_landmark": known & early & ~flagged} if landmark else {}),
            "missing_features": known & ~described & ~flagged & ~early,
            "studied": known & described,
        }
        flow = pd.DataFrame(counts).groupby(cases["site"]).sum()
        # From all the known values, so that the studies of annotated and predicted timelines ask the same question.
        outcome = outcome.settled(cases["value"][known & ~early].to_numpy(float))
        before_landmark, cases = frozenset(cases.index[early]), cases[known & described]
        features, clinical = features.loc[cases.index], covariates.reindex(cases.index)
        constant = tuple(name for name in clinical if clinical[name].nunique() < 2)
        clinical = clinical.drop(columns=list(constant))
        levels = levels_of(clinical)
        length = None if landmark else length
        data = cls(str(values.name), outcome, cases, features, clinical, levels, length, flow, unreliable, constant)
        return replace(data, landmark=landmark, before_landmark=before_landmark, dictionary=dictionary)

    def subset(self, chosen: np.ndarray | pd.Series) -> Self:
        """Return the study of some of the cases. Of several visits, it keeps the one that is predicted."""
        cases, features, clinical = (table[chosen] for table in (self.cases, self.features, self.clinical))
        return replace(self, cases=cases, features=features, clinical=clinical, followed=None)

    @cached_property
    def kind(self) -> OutcomeKind:
        return kind_of(self.outcome)

    @property
    def title(self) -> str:
        """Return what pages call the outcome."""
        return self.outcome.titled(self.name)

    @property
    def values(self) -> np.ndarray:
        return self.cases["value"].to_numpy(float)

    @property
    def observations(self) -> pd.DataFrame:
        """Return the columns of `cases`, with a row for each value that was observed."""
        return self.cases

    @property
    def ordered(self) -> np.ndarray:
        """Return for each case a number that rises with its outcome."""
        return self.kind.order(self.values)

    @property
    def exposure(self) -> np.ndarray:
        """Return for each case what the scan regresses its features on."""
        return self.kind.exposure(self.values)

    @property
    def cut(self) -> float:
        """Return where the higher outcomes begin, or NaN if no case has a value."""
        known = self.values[~np.isnan(self.values)]
        return self.kind.cut(known) if len(known) else np.nan

    @cached_property
    def covariates(self) -> pd.DataFrame:
        return as_numbers(self.clinical, self.levels)

    @property
    def inputs(self) -> pd.DataFrame:
        """Return all that a model may read."""
        return self.covariates.join(self.features)

    def columns_read(self, with_covariates: bool, features: Collection[str] = ()) -> Dictionary:
        """Return the descriptions that a model needs to read its outcome and its inputs in another cohort's table."""
        covariates = self.levels if with_covariates else ()
        return self.dictionary.only(
            [self.name, self.kind.column(self.name), *self.kind.further_columns, *covariates, *features]
        )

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
    def lengths_s(self) -> pd.Series | None:
        """Return the lengths of the whole cases, even where only their first seconds give features."""
        if self.landmark:
            return self.landmark.lengths_s[self.cases.index]
        return self.features[self.length] if self.length else None

    @property
    def incomplete_cases(self) -> int:
        """Return how many cases lack a covariate."""
        return int(self.covariates.isna().any(axis=1).sum())

    @property
    def design(self) -> StudyDesign:
        """Return what the formulas of sample size need to know of the cohort. They count patients."""
        patients = one_for_each_patient(self.observations, self.kind)
        values = patients["value"].to_numpy(float)
        caseloads = np.bincount(codes(patients["cluster"][_counting_as_surgeons(patients)]))
        return StudyDesign(
            self.kind.endpoint_type.of(values),
            cases=len(patients),
            surgeons=len(caseloads),
            icc=intraclass_correlation(self.kind.order(values), codes(patients["cluster"])),
            caseload_cv=float(caseloads.std() / caseloads.mean()),
            unit="case" if len(patients) == len(self.cases) else "patient",
        )

    def repeats(self, names: Collection[str]) -> pd.Series:
        """Return for each of these features the one among them that is the same quantity and stands for it, or ""."""
        return same_quantities(self.features[list(names)], [*filter(None, [self.length]), *self.outcome.primary])

    def model_features(self, settings: OutcomeModelSettings) -> list[str]:
        """Return the features that a model may use."""
        if self.start:
            return [name for name in self.start.features if name in self.features]
        families, left_out = settings.feature_families, () if settings.keep_unreliable else self.unreliable
        names = [
            name for name in self.features if name not in left_out and (not families or family_of(name) in families)
        ]
        if settings.private.epsilon:
            # The cases decide which labels the tracks have and which features are alike, and must not show.
            return [name for name in names if family_of(name) != "tracks"]
        if (key := (families, settings.keep_unreliable)) not in self._distinct:
            self._distinct[key] = [name for name, same_as in self.repeats(names).items() if not same_as]
        return self._distinct[key]

    def good_and_poor(self) -> tuple[np.ndarray, np.ndarray]:
        """Return which cases have the good outcome, and which the poor one. A censored case may have neither.

        Where no `better` is stated, the higher outcome takes the place of the good one.
        """
        above = self.kind.above(self.values, self.cut)
        return (above == 0, above == 1) if self.outcome.better == "lower" else (above == 1, above == 0)

    def value_obstacle(self) -> str | None:
        """Return why no regression can be fitted to these values, or None if one can."""
        return self.kind.obstacle(self.values)

    def obstacle(self) -> str | None:
        """Return why these cases cannot be studied, or None if they can."""
        if len(self.cases) < MIN_CASES:
            return f"{len(self.cases)} cases have both features and this outcome; at least {MIN_CASES} are needed"
        return self.kind.cohort_obstacle(self.values)


def codes(names: pd.Series) -> np.ndarray:
    """Return each name's place among the distinct ones, in sorted order."""
    return pd.factorize(names, sort=True)[0]


def one_for_each_patient(cases: pd.DataFrame, kind: OutcomeKind) -> pd.DataFrame:
    """Return one case of each operation, by a fixed draw that keeps the outcome's distribution."""
    drawn = cases[~cases["operation"].sample(frac=1, random_state=0).duplicated().reindex(cases.index)]
    # The formulas need an outcome that varies.
    return cases.drop_duplicates(["operation", "value"]) if kind.obstacle(drawn["value"].to_numpy(float)) else drawn


def too_few_patients(cases: pd.DataFrame, kind: OutcomeKind) -> str | None:
    """Return why these cases' patients cannot validate a model, or None if they can."""
    patients = one_for_each_patient(cases, kind)
    reason = kind.scoring.too_few_cases(patients["value"].to_numpy(float))
    return f"with one case for each patient, {reason}" if reason and len(patients) < len(cases) else reason


def _counting_as_surgeons(cases: pd.DataFrame) -> np.ndarray:
    """Return which cases count towards the surgeons: those that name one, or all if most name none."""
    named = (cases["surgeon"] != "").to_numpy()
    return named | (2 * named.sum() <= len(named))


def surgeon_codes(cases: pd.DataFrame) -> np.ndarray:
    """Return each case's surgeon as a number. An operation that names none counts as one surgeon's only one."""
    return codes(cases["surgeon"].where(cases["surgeon"] != "", "case:" + cases["operation"].astype("str")))
