"""What is set, and what is fitted and stored, for cutting a model's probabilities into gestures."""

from pydantic import Field, PositiveFloat

from surgest.storage.schema import Settings, Stored


class ChangePointSettings(Settings):
    # None fits it.
    penalty: PositiveFloat | None = None
    count_tolerance: float = Field(0.05, ge=0, lt=1)
    fit_weights: bool = True


class ChangePointModel(Stored):
    penalty: PositiveFloat
    # Fixed with the penalty, so that the penalty means the same in every video.
    gamma: PositiveFloat
    weights: dict[str, PositiveFloat]
