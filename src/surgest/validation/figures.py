"""Measures with their intervals, as a model's record and a validation's summary store them."""

import math
from collections.abc import Mapping
from typing import Self

from pydantic import NonNegativeInt, PositiveFloat

from surgest.core.settings import Settings
from surgest.stats.estimate import Estimate
from surgest.validation.results import CountedPerformance

# No figure that leaves the building rests on fewer cases, and no smaller count is given.
MIN_CELL = 5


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
