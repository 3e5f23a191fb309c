"""The `promote` and `export` sections of params.yaml. A gate that is null is turned off."""

from typing import Any, ClassVar, Literal

from pydantic import ConfigDict, Field, NonNegativeFloat, model_validator

from surgest.core.settings import Settings
from surgest.outcomes.kinds.registry import headlines

MAX_ATTACK_AUC = 0.75


class ByMeasure(Settings):
    """A gate's limits by the name of a measure. Beside its fields, it has a key for each kind of outcome's headline."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, NonNegativeFloat]
    # The attribute of a `Headline` that is its key's default.
    default_from: ClassVar[str]

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*cls.model_fields, *headlines()]

    @model_validator(mode="before")
    @classmethod
    def _add_headlines(cls, given: Any) -> Any:
        defaults = {name: getattr(headline, cls.default_from) for name, headline in headlines().items()}
        return defaults | given if isinstance(given, dict) else given


class Tolerances(ByMeasure):
    """How much worse than the champion a candidate may be: about what another seed would change."""

    default_from = "tolerance"

    # For a recogniser, in points.
    accuracy: NonNegativeFloat = 1
    # For the style model.
    log_loss: NonNegativeFloat = 0.02


class Floors(ByMeasure):
    """What a model must reach at a site that was left out of its training."""

    __pydantic_extra__: dict[str, float]
    default_from = "floor"

    # For a recogniser.
    accuracy: float = 60


class Gaps(Settings):
    # For a recogniser, in points.
    accuracy: NonNegativeFloat = 10
    # For a binary outcome's true and false positive rates, and for the error in a chance of no event.
    rate: NonNegativeFloat = 0.2
    # For a continuous or ordinal outcome's errors, in its standard deviations.
    error: NonNegativeFloat = 0.5


class Leads(ByMeasure):
    """The least lead over chance that is worth having."""

    default_from = "lead"

    # For the style model.
    log_loss: NonNegativeFloat = 0.02


class CalibrationLimits(Settings):
    # The calibration slope must lie between this and its reciprocal.
    slope: float = Field(1.5, gt=1)
    # The limit on the mean error of a predicted chance.
    rate: NonNegativeFloat = 0.1
    # The same for a continuous or ordinal outcome, in its standard deviations.
    error: NonNegativeFloat = 0.25


# The gates that compare an interval with a margin.
IntervalGate = Literal[
    "no worse", "better than chance", "better than length", "calibration", "worst site", "fairness gap"
]


class PromoteSettings(Settings):
    # How much worse than the champion a model may be.
    no_worse: Tolerances | None = Tolerances()
    # How many cases a comparison with the champion needs.
    min_cases: int = Field(5, ge=2)
    # The least lead over chance. A recogniser goes by `auc`.
    better_than_chance: Leads | None = Leads()
    # The least gain over a model of the case's length alone, in the outcome's headline measure.
    better_than_length: NonNegativeFloat | None = 0.03
    # How far an outcome model's predictions may be off.
    calibration: CalibrationLimits | None = CalibrationLimits()
    # What a model must reach at every site that is left out of its training.
    worst_site: Floors | None = Floors()
    # How far the groups of an attribute may differ.
    fairness_gap: Gaps | None = Gaps()
    # The gates in which "too few cases" refuses a model. In the others it only goes on the record.
    must_pass: tuple[IntervalGate, ...] = ("no worse",)


class ExportSettings(Settings):
    # The highest AUC that an attack on a model's training cases may reach. It can only tighten the limit of 0.75.
    max_attack_auc: float | None = Field(MAX_ATTACK_AUC, ge=0.5, le=1)
    # Whether the AUC's whole interval must lie within the limit.
    must_pass: bool = False

    @property
    def limit(self) -> float:
        """Return the limit in force. Going beyond the usual one takes a waiver, which is put on the record."""
        return min(self.max_attack_auc or MAX_ATTACK_AUC, MAX_ATTACK_AUC)
