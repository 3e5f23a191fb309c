"""The `promote` and `export` sections of params.yaml. A gate that is null is turned off."""

from typing import Literal

from pydantic import Field, NonNegativeFloat

from surgest.storage.schema import Settings


class Tolerances(Settings):
    """How much worse than the champion a candidate may be: about what another seed would change."""

    accuracy: NonNegativeFloat = 1
    auc: NonNegativeFloat = 0.02
    c_index: NonNegativeFloat = 0.02
    spearman: NonNegativeFloat = 0.03
    log_loss: NonNegativeFloat = 0.02


class Floors(Settings):
    accuracy: float = 60
    auc: float = 0.6
    c_index: float = 0.6
    spearman: float = 0.2


class Gaps(Settings):
    accuracy: NonNegativeFloat = 10
    # Of a binary outcome's true and false positive rates, and of the error in a chance of no event.
    rate: NonNegativeFloat = 0.2
    # Of a continuous or ordinal outcome's errors, in its standard deviations.
    error: NonNegativeFloat = 0.5


class Leads(Settings):
    """The least lead over chance that is worth having."""

    auc: NonNegativeFloat = 0.1
    c_index: NonNegativeFloat = 0.1
    spearman: NonNegativeFloat = 0.2
    log_loss: NonNegativeFloat = 0.02


class CalibrationLimits(Settings):
    # The calibration slope must lie between this and its reciprocal.
    slope: float = Field(1.5, gt=1)
    # Of the mean predicted chance.
    rate: NonNegativeFloat = 0.1
    # Of the mean prediction of a continuous or ordinal outcome, in its standard deviations.
    error: NonNegativeFloat = 0.25


Verdict = Literal["none detected at this power", "membership detected", "inconclusive"]
# The gates that compare an interval with a margin.
IntervalGate = Literal[
    "no worse", "better than chance", "better than length", "calibration", "worst site", "fairness gap"
]


class PromoteSettings(Settings):
    no_worse: Tolerances | None = Tolerances()
    # That a comparison with the champion needs.
    min_cases: int = Field(5, ge=2)
    better_than_chance: Leads | None = Leads()
    # The least gain over a model of the case's length alone, in the outcome's headline measure.
    better_than_length: NonNegativeFloat | None = 0.03
    calibration: CalibrationLimits | None = CalibrationLimits()
    worst_site: Floors | None = Floors()
    fairness_gap: Gaps | None = Gaps()
    # The gates in which "too few cases" refuses a model. In the others it only goes on the record.
    must_pass: tuple[IntervalGate, ...] = ("no worse",)
    # The first release's gate. Privacy now bears on `export`, so this is off unless params.yaml has it.
    privacy_verdicts: tuple[Verdict, ...] | None = None


class ExportSettings(Settings):
    # Of the strongest attack on which cases trained a model.
    max_attack_auc: float | None = Field(None, ge=0.5, le=1)
    # Whether "too few cases" refuses the bundle.
    must_pass: bool = False
