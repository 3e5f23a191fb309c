"""What an outcome is, and the settings of its models."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from surgest.storage.schema import ModelSettings, Settings
from surgest.training.schedule import Schedule

Family = Literal["linear", "boosting", "transformer"]
Protocol = Literal["grouped", "paper"]
Source = Literal["predicted", "annotated"]


class Outcome(Settings):
    """`kind_of` gives its behaviour. The kinds are not imported here, or a change to one would rerun every stage."""

    kind: Literal["binary", "continuous"]
    # For a binary outcome, yes is higher than no.
    better: Literal["higher", "lower"]


class LinearSettings(Settings):
    screened_features: tuple[PositiveInt, ...] = Field((3, 10, 30), min_length=1)
    penalties: tuple[PositiveFloat, ...] = Field((2, 20), min_length=1)


class BoostingSettings(Settings):
    screened_features: tuple[PositiveInt, ...] = Field((5, 20), min_length=1)
    trees: PositiveInt = 150
    leaves: int = Field(4, ge=2)
    learning_rate: PositiveFloat = 0.02
    min_cases_in_leaf: PositiveInt = 5


class TransformerSettings(Settings):
    screened_features: tuple[PositiveInt, ...] = Field((10,), min_length=1)
    width: int = Field(16, gt=0, multiple_of=2)
    layers: PositiveInt = 1
    dropout: float = Field(0.1, ge=0, lt=1)
    batch_cases: PositiveInt = 64
    schedule: Schedule = Schedule(epochs=40, warmup_epochs=2, learning_rate=0.015, weight_decay=0.1)


class OutcomeModelSettings(ModelSettings):
    """Each list of values is searched inside the folds."""

    # Which timelines the final model learns from, where the cohort has both.
    timelines: Source = "predicted"
    # Whether the study of predicted timelines takes videos that are unlike the annotated ones.
    keep_unfamiliar: bool = False
    protocol: Protocol = "grouped"
    folds: int = Field(5, ge=2)
    inner_folds: int = Field(3, ge=2)
    models: tuple[Family, ...] = Field(("linear", "boosting", "transformer"), min_length=1)
    linear: LinearSettings = LinearSettings()
    boosting: BoostingSettings = BoostingSettings()
    transformer: TransformerSettings = TransformerSettings()
