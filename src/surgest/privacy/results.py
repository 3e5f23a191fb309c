"""What the attacks found, and what an audit may conclude. It names no record, and never calls a model private."""

from collections.abc import Collection

import numpy as np
from pydantic import Field

from surgest.privacy.attacks import ATTACKS
from surgest.stats.estimate import Estimate
from surgest.stats.results import Number, Result, Skipped

DETECTED, NONE_DETECTED, INCONCLUSIVE = "membership detected", "none detected at this power", "inconclusive"
LEVELS = 3
MIN_LEAKY_AUC, NULL_AUC_RANGE = 0.85, (0.4, 0.6)
MAX_P = 0.05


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


def judged_controls(leaky_auc: float, null_auc: float) -> Controls:
    """Return both controls, and whether they passed. One that could not be computed has failed."""
    passed = leaky_auc >= MIN_LEAKY_AUC and NULL_AUC_RANGE[0] <= null_auc <= NULL_AUC_RANGE[1]
    return Controls(leaky_auc=leaky_auc, null_auc=null_auc, passed=bool(passed))


def p_limit(levels: int = LEVELS) -> float:
    """Return the limit on each p-value that holds a model's tests to 0.05 together, by Bonferroni's rule."""
    return MAX_P / (len(ATTACKS) * levels)


def model_audit(
    cases: Attacks, surgeons: Attacks | Skipped, registered: Attacks | Skipped, controls: Controls
) -> ModelAudit:
    """Return one model's attacks with their verdict."""
    audit = ModelAudit(
        verdict=INCONCLUSIVE, detected=[], controls=controls, cases=cases, surgeons=surgeons, registered=registered
    )
    limit = p_limit(len(levels := audit.levels()))
    detected = [
        name for name, attacks in levels.items() if min(attack.p for attack in attacks.by_name().values()) < limit
    ]
    return audit.changed(verdict=_verdict(controls, bool(detected)), detected=detected)


def overall(models: Collection[ModelAudit]) -> tuple[str, Controls]:
    """Return the verdict on all models together, and the worst of their controls."""
    leaky, null = np.array([(model.controls.leaky_auc, model.controls.null_auc) for model in models]).T
    controls = judged_controls(leaky.min(), null[np.abs(null - 0.5).argmax()])
    return _verdict(controls, any(model.detected for model in models)), controls


def _verdict(controls: Controls, detected: bool) -> str:
    return (DETECTED if detected else NONE_DETECTED) if controls.passed else INCONCLUSIVE
