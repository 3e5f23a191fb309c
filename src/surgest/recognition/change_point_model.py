"""What is set, and what is fitted and stored, for cutting a model's probabilities into gestures."""

from pydantic import Field, PositiveFloat

from surgest.core.settings import Settings
from surgest.storage.schema import Stored


class ChangePointSettings(Settings):
    # A higher penalty gives fewer gestures. Null fits it on validation cases.
    penalty: PositiveFloat | None = None
    # The share by which the fitted number of gestures may differ from the true one.
    count_tolerance: float = Field(0.05, ge=0, lt=1)
    # Whether a weight is fitted for each gesture.
    fit_weights: bool = True


class ChangePointModel(Stored):
    penalty: PositiveFloat
    # Fixed with the penalty, so that the penalty means the same in every video.
    gamma: PositiveFloat
    weights: dict[str, PositiveFloat]
