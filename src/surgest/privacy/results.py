"""What the attacks found. These figures name no record."""

from pydantic import Field

from surgest.stats.estimate import Estimate
from surgest.stats.results import Number, Result, Skipped

DETECTED, NONE_DETECTED, INCONCLUSIVE = "membership detected", "none detected at this power", "inconclusive"


class AttackResult(Result):
    """How well one attack tells members from outsiders."""

    auc: Estimate
    # The share of members found at each false-positive rate that the cohort resolves, such as `tpr_at_0.1`.
    estimates: dict[str, Estimate] = {}
    p: Number


class Attacks(Result):
    """Both attacks on one kind of record: cases, surgeons, or the registered model's cases."""

    records: int
    # An audit of the training procedure has reference models. One of the registered model has held-out cases.
    models: int | None = None
    held_out: int | None = None
    loss_threshold: AttackResult
    reference_models: AttackResult
    smallest_false_positive_rate: Number
    smallest_p: float | None = None

    def by_name(self) -> dict[str, AttackResult]:
        return {"loss_threshold": self.loss_threshold, "reference_models": self.reference_models}


class Controls(Result):
    """The attacks' AUC against a model that was made to memorise, and against one that saw none of the records."""

    leaky_auc: Number
    null_auc: Number
    passed: bool


class Defence(Result):
    """What was done in training against the attacks. An empirical defence has no epsilon."""

    description: str
    epsilon: float | None
    delta: float | None


class ModelAudit(Result):
    """All attacks on one model."""

    verdict: str
    # The names of the `levels` at which membership was detected.
    detected: list[str]
    controls: Controls
    cases: Attacks
    surgeons: Attacks | Skipped
    registered: Attacks | Skipped
    # It is stored even as null, and the audits that earlier releases filed with a model lack it.
    remedy: Defence | None = Field(default_factory=lambda: None)

    def levels(self) -> dict[str, Attacks]:
        """Return the attacks that could be made, by the kind of record."""
        levels = {"cases": self.cases, "surgeons": self.surgeons, "registered": self.registered}
        return {name: attacks for name, attacks in levels.items() if isinstance(attacks, Attacks)}


class Identification(Result):
    """How often the surgeon of a held-out case is named rightly, beside always naming the busiest."""

    accuracy: Estimate
    chance: float
    chance_given_site: float
    above_chance: bool
    cases: int
    surgeons: int


class Copying(Result):
    """How near the style model's samples come to a case, if it learned from the case and if it did not."""

    similarity_trained: Estimate
    similarity_held_out: Estimate
    similarity_excess: Estimate
    copied_trained: Estimate
    copied_held_out: Estimate
    cases: int
    # How many of a case's first gestures are compared.
    gestures: int
    detected: bool
