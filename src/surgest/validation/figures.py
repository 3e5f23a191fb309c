"""Measures with their intervals, as a model's record and a validation's summary store them."""

import math
from collections.abc import Mapping
from typing import Any, Self

from pydantic import NonNegativeInt, PositiveFloat

from surgest.storage.schema import Settings

# No figure that leaves the building rests on fewer cases, and no smaller count is given.
MIN_CELL = 5


class Estimate(Settings):
    value: float | None
    low: float | None
    high: float | None
    # On the measure's own scale.
    standard_error: PositiveFloat | None = None


class Figures(Settings):
    cases: NonNegativeInt
    estimates: dict[str, Estimate]

    @classmethod
    def of(cls, metrics: Mapping[str, Any], **others: Any) -> Self:
        """From metrics that have `cases`, and an `interval` for each measure."""
        errors = metrics.get("standard_error", {})
        found = {
            name: {"value": metrics[name], **interval, "standard_error": errors.get(name)}
            for name, interval in metrics["interval"].items()
        }
        estimates = {name: Estimate(**{key: _known(own[key]) for key in own}) for name, own in found.items()}
        return cls(cases=metrics["cases"], estimates=estimates, **others)

    def as_metrics(self) -> dict[str, Any]:
        return {
            **{name: each.value for name, each in self.estimates.items()},
            "interval": {name: each.model_dump(include={"low", "high"}) for name, each in self.estimates.items()},
            "cases": self.cases,
        }


def _known(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
