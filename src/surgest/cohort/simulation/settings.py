"""The size of a simulated cohort, and the strength of its planted effects."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from surgest.storage.schema import Settings


class Simulation(Settings):
    """Surgeons are dealt to the four sites in turn. At `effect` 0, gestures have no bearing on the outcomes."""

    surgeons: PositiveInt = 12
    cases_per_surgeon: PositiveInt = 5
    duration_s: float = Field(50, ge=5)
    effect: NonNegativeFloat = 1.0
    video: bool = True
    hand_held: bool = False
    seed: NonNegativeInt = 0
