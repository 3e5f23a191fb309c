"""What travels with a model so that another cohort can be set beside its own. It holds no row or id."""

import math
from collections.abc import Mapping
from typing import Self

import pandas as pd
from pydantic import NonNegativeInt, PositiveFloat

from surgest.core.settings import Settings
from surgest.core.timeline import Timeline
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.measures.measure import Performance
from surgest.stats.estimate import Estimate
from surgest.storage.schema import Stored
from surgest.validation.fingerprints import Fingerprints, Marks
from surgest.validation.results import CountedPerformance, Shift

# No figure that leaves the building rests on fewer cases, and no smaller count is given.
MIN_CELL = 5

LENGTH, SHARE = "length_s", "share of "
# It is in the development cohort's standard deviations.
LARGE_SHIFT = 0.5

RECOGNITION = "recognition"


class StoredEstimate(Settings):
    """An `Estimate` in a file that other hospitals read, with None for whatever is undefined."""

    value: float | None
    low: float | None
    high: float | None
    # It is on the measure's own scale.
    standard_error: PositiveFloat | None = None

    @classmethod
    def of(cls, estimate: Estimate, standard_error: float = math.nan) -> Self:
        figures = (figure if math.isfinite(figure) else None for figure in (*estimate, standard_error))
        return cls(**dict(zip(cls.model_fields, figures, strict=True)))

    @property
    def estimate(self) -> Estimate:
        return Estimate(*(math.nan if figure is None else figure for figure in (self.value, self.low, self.high)))


class Figures(Settings):
    """A model's stored measures on so many cases."""

    cases: NonNegativeInt
    estimates: dict[str, StoredEstimate]

    @property
    def performance(self) -> CountedPerformance:
        estimates = {name: stored.estimate for name, stored in self.estimates.items()}
        return CountedPerformance(estimates=estimates, cases=self.cases)


def stored_estimates(estimates: Mapping[str, Estimate]) -> dict[str, StoredEstimate]:
    """Return estimates that have no standard errors in the form in which they are stored."""
    return {name: StoredEstimate.of(estimate) for name, estimate in estimates.items()}


class Moments(Settings):
    mean: float
    sd: float


def moments_of(table: pd.DataFrame) -> dict[str, Moments]:
    return {
        name: Moments(mean=column.mean(), sd=column.std())
        for name, column in table.items()
        if column.count() >= MIN_CELL
    }


def shift_from(development: Mapping[str, Moments], table: pd.DataFrame) -> dict[str, Shift]:
    """Return how each column differs from the development cohort, if that has its moments."""
    return {
        name: Shift(
            development_mean=before.mean,
            development_sd=before.sd,
            mean=table[name].mean(),
            sd=table[name].std(),
            standardised_difference=(table[name].mean() - before.mean) / (before.sd or float("nan")),
            missing=table[name].isna().sum(),
        )
        for name, before in development.items()
        if name in table
    }


def timeline_profile(timelines: Mapping[str, Timeline], labels: tuple[str, ...]) -> pd.DataFrame:
    """Return each case's total time in gestures, and each label's share of it."""
    rows = [
        [sum(each.duration_s for each in timeline if each.label == label) for label in labels]
        for timeline in timelines.values()
    ]
    seconds = pd.DataFrame(rows, list(timelines), labels, dtype=float)
    lengths_s = seconds.sum(axis="columns").rename(LENGTH)
    return pd.concat([lengths_s, seconds.div(lengths_s, axis="index").add_prefix(SHARE)], axis="columns")


class DevelopmentFigures(Figures):
    """A model's cross-validated measures in the cohort that it learned from."""

    # The moments of what was observed and predicted, for the shift to another cohort.
    moments: dict[str, Moments] = {}

    @classmethod
    def of_study(cls, performance: Performance, predictions: pd.DataFrame, kind: OutcomeKind) -> Self:
        """Sum up an outcome's study, given the out-of-fold predictions of its first partition."""
        moments = moments_of(outcome_profile(predictions, kind))
        return cls(cases=len(predictions), estimates=stored_estimates(performance.estimates), moments=moments)


class Development(Stored):
    """The record of one model's development."""

    # The fingerprints of version 1 had no signatures.
    format_version: int = 2
    # The hash of the model's files, so that the record of an earlier model is not taken for this one's.
    model_hash: str
    # The cases that it learned from, or None if they were left out on purpose.
    fingerprints: Fingerprints | None
    # The cases of the models that it started from, with None for one that has no record.
    inherited: tuple[Fingerprints | None, ...] = ()
    # Its figures under RECOGNITION, or by outcome.
    figures: dict[str, DevelopmentFigures] = {}

    @property
    def lineage(self) -> tuple[Fingerprints | None, ...]:
        return self.fingerprints, *self.inherited

    def trained_on(self, marks: Marks) -> set[str]:
        return {case_id for each in self.lineage if each for case_id in each.found_in(marks)}

    def to_export(self, fingerprints: bool, private: bool) -> Self:
        """Return the record as a bundle may hold it. Exact moments would undo a `private` model's guarantee."""
        changes: dict[str, object] = {} if fingerprints else {"fingerprints": None, "inherited": ()}
        if private:
            changes["figures"] = {name: each.model_copy(update={"moments": {}}) for name, each in self.figures.items()}
        return self.model_copy(update=changes)


def outcome_profile(predictions: pd.DataFrame, kind: OutcomeKind) -> pd.DataFrame:
    observed = kind.observed(predictions["value"].to_numpy())
    return pd.DataFrame({"observed": observed, "predicted": predictions["prediction"]})
