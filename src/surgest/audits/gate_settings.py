"""The `promote` section of params.yaml. A gate that is null is turned off."""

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


Verdict = Literal["none detected at this power", "membership detected", "inconclusive"]


class PromoteSettings(Settings):
    no_worse: Tolerances | None = Tolerances()
    # That a comparison with the champion needs.
    min_cases: int = Field(5, ge=2)
    worst_site: Floors | None = Floors()
    fairness_gap: Gaps | None = Gaps()
    privacy_verdicts: tuple[Verdict, ...] | None = ("none detected at this power",)
