"""How far a model gives its training cases away, against the limit on what may be exported."""

import math
from collections.abc import Mapping
from typing import Any

from surgest.privacy.attacks import ATTACKS
from surgest.promotion.verdicts import FAIL, Estimate, Verdict, at_most


def attack_auc(audit: Mapping[str, Any], level: str = "cases") -> Estimate:
    """Of the strongest attack on one model. Each bound is the highest of any attack's."""
    figures = audit.get(level, {})
    found = [Estimate.of(figures[name], "auc", figures["records"]) for name in ATTACKS if name in figures]
    if not found:
        return Estimate(math.nan, math.nan, math.nan, 0)
    values, lows, highs, cases = zip(*found, strict=True)
    return Estimate(max(values), max(lows), max(highs), cases[0])


def leak(audit: Mapping[str, Any], limit: float) -> Verdict:
    """The attack on the training procedure decides. That on the final weights has few outsiders, and can only fail."""
    if not audit["controls"]["passed"]:
        return Verdict(FAIL, "a control of the audit failed, so it cannot measure the leak")
    final = attack_auc(audit, "registered")
    if final.low > limit:
        return Verdict(FAIL, f"the attack on its final weights has an AUC of {final}, and the limit is {limit:g}")
    # A leak is refused on its estimate: doubt is no reason to let patients' data go.
    if not (size := attack_auc(audit)).value <= limit:
        return Verdict(FAIL, f"the limit is {limit:g}")
    return at_most(size, limit, f"the limit is {limit:g}")
