"""What an outcome is, and the settings of its model."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from surgest.storage.schema import Settings


class Outcome(Settings):
    kind: Literal["binary", "continuous"]
    # For a binary outcome, yes is higher than no.
    better: Literal["higher", "lower"]


class OutcomeModelSettings(Settings):
    # Which timelines the final model learns from, where the cohort has both.
    timelines: Literal["predicted", "annotated"] = "predicted"
    # Whether the study of predicted timelines takes videos that are unlike the annotated ones.
    keep_unfamiliar: bool = False
    screened_features: PositiveInt = 20
    trees: PositiveInt = 150
    leaves: int = Field(4, ge=2)
    learning_rate: PositiveFloat = 0.02
    min_cases_in_leaf: PositiveInt = 5
