"""What an audit may conclude. It never concludes that a model is private."""

from collections.abc import Collection

import numpy as np

from surgest.privacy.attacks import ATTACKS
from surgest.privacy.results import DETECTED, INCONCLUSIVE, NONE_DETECTED, Attacks, Controls, ModelAudit
from surgest.stats.results import Skipped

LEVELS = 3
MIN_LEAKY_AUC, NULL_AUC_RANGE = 0.85, (0.4, 0.6)
MAX_P = 0.05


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
