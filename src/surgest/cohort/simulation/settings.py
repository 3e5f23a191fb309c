"""The size of a simulated cohort, and the strength of its planted effects."""

from typing import Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from surgest.storage.schema import Settings


class Simulation(Settings):
    """Surgeons are dealt to the four sites in turn. At `effect` 0, gestures have no bearing on the outcomes."""

    surgeons: PositiveInt = 12
    cases_per_surgeon: PositiveInt = 5
    duration_s: float = Field(50, ge=5)
    effect: NonNegativeFloat = 1.0
    video: bool = True
    sensors: bool = False
    hand_held: bool = False
    # The usual length of a whole operation, in which the gestures' step takes `duration_s`.
    operation_s: float | None = None
    seed: NonNegativeInt = 0

    @model_validator(mode="after")
    def _check_operation(self) -> Self:
        if self.operation_s is not None and self.operation_s < 2 * self.duration_s:
            raise ValueError(f"operation_s must be at least twice duration_s ({self.duration_s:g})")
        return self
