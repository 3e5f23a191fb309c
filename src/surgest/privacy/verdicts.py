"""What an audit may conclude. It never concludes that a model is private."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from surgest.privacy.attacks import ATTACKS

DETECTED, NONE_DETECTED, INCONCLUSIVE = "membership detected", "none detected at this power", "inconclusive"
LEVELS = ("cases", "surgeons", "registered")
MIN_LEAKY_AUC, NULL_AUC_RANGE = 0.85, (0.4, 0.6)
MAX_P = 0.05


def worst_controls(controls: Iterable[Mapping[str, float]]) -> dict[str, Any]:
    """A control that could not be computed has failed."""
    leaky, null = np.array([(each["leaky_auc"], each["null_auc"]) for each in controls], dtype=float).T
    worst = {"leaky_auc": float(leaky.min()), "null_auc": float(null[np.abs(null - 0.5).argmax()])}
    passed = worst["leaky_auc"] >= MIN_LEAKY_AUC and NULL_AUC_RANGE[0] <= worst["null_auc"] <= NULL_AUC_RANGE[1]
    return worst | {"passed": passed}


def p_limit(levels: int = len(LEVELS)) -> float:
    """A model's p-values are held to 0.05 together, by Bonferroni's rule."""
    return MAX_P / (len(ATTACKS) * levels)


def with_verdict(levels: Mapping[str, Any], controls: Mapping[str, float]) -> dict[str, Any]:
    """One model's figures."""
    tried = {name: levels[name] for name in LEVELS if "skipped" not in levels[name]}
    limit = p_limit(len(tried))
    detected = [name for name, figures in tried.items() if min(figures[attack]["p"] for attack in ATTACKS) < limit]
    judged = worst_controls([controls])
    return {"verdict": _verdict(judged, bool(detected)), "detected": detected, "controls": judged, **levels}


def overall(models: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    controls = worst_controls(each["controls"] for each in models.values())
    return {"verdict": _verdict(controls, any(each["detected"] for each in models.values())), "controls": controls}


def _verdict(controls: Mapping[str, Any], detected: bool) -> str:
    return (DETECTED if detected else NONE_DETECTED) if controls["passed"] else INCONCLUSIVE
