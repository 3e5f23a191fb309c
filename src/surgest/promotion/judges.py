"""What each gate makes of the figures of a study or an audit, as their metrics files hold them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from surgest.analyses.fairness.groups import MIN_CASES
from surgest.analyses.sites import performance as site_performance
from surgest.core.wording import counted
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.promotion.verdicts import (
    FAIL,
    TOO_FEW,
    Estimate,
    Verdict,
    at_least,
    at_most,
    between,
    leads,
    worst_of,
)
from surgest.stats.bootstrap import MIN_GROUPS
from surgest.workspace.gate_settings import CalibrationLimits

Figures = Mapping[str, Any]


def no_worse(difference: Estimate, tolerance: float, higher_is_better: bool, figures: str) -> Verdict:
    """`difference` is the candidate's figure less the champion's."""
    worst = -tolerance if higher_is_better else tolerance
    detail = f"{figures}, a difference of {difference}, and {worst:+g} is allowed"
    return (at_least if higher_is_better else at_most)(difference, worst, detail)


def better_than_chance(estimate: Estimate, measure: str, chance: float, margin: float) -> Verdict:
    figure = f"{measure} {estimate} against {chance:g}" if chance else f"it leads chance by {estimate} in {measure}"
    return leads(estimate, chance, margin, f"{figure}, and a lead of {margin:g} is wanted")


def better_than_length(study: Figures, kind: OutcomeKind, margin: float) -> Verdict:
    gain = Estimate.of(study["gain_over_length"], kind.headline.name, study["cases"])
    verdict = leads(
        gain, 0, margin, f"it gains {gain} in {kind.headline.name} over length alone, and {margin:g} is wanted"
    )
    return verdict._replace(detail=f"{verdict.detail}; length does as well") if verdict.result == FAIL else verdict


def calibration(study: Figures, kind: OutcomeKind, spread: float, limits: CalibrationLimits) -> Iterator[Verdict]:
    """Of the slope, and of the mean prediction."""
    slope, error = (Estimate.of(study, name, study["cases"]) for name in ("calibration_slope", "mean_error"))
    least, most, limit = 1 / limits.slope, limits.slope, kind.scoring.gap_limit(limits.rate, limits.error, spread)
    yield between(slope, least, most, f"slope {slope}, and the limits are {least:.2g} and {most:g}")
    yield between(error, -limit, limit, f"mean error {error}, and the limit is {limit:.3g} either way")


def worst_site(sites: Mapping[str, Figures], measure: str, floor: float) -> Verdict:
    """Each site is judged by the model that was trained without it."""
    verdicts = []
    for site, figures in sites.items():
        found = Estimate.of(figures, "left_out", figures["cases"])
        if figures["verdict"] == site_performance.NO_TRAINING:
            verdicts.append(Verdict(TOO_FEW, f"without {site}, there are {site_performance.NO_TRAINING}"))
        elif figures["verdict"] == site_performance.TOO_FEW or math.isnan(found.value):
            verdicts.append(at_least(found._replace(low=math.nan), floor, f"{site} has {counted(found.cases, 'case')}"))
        else:
            if found.low == found.high and measure != "accuracy":
                # Every resample of a perfect ranking is perfect. So allow for three more cases, ranked by chance.
                found = found._replace(low=found.low - 3 / found.cases, high=min(found.high + 3 / found.cases, 1))
            verdicts.append(
                at_least(found, floor, f"{measure} {found} with {site} left out, and the floor is {floor:g}")
            )
    return _worst_with_count(verdicts, "site")


def fairness_gap(attributes: Mapping[str, Figures], measures: Sequence[str], limit: float) -> Verdict:
    """`attributes` has one model's summary for each, which is empty if there were no two groups."""
    verdicts, enough = [], f"each takes {MIN_CASES} cases that count, by {MIN_GROUPS} surgeons"
    for attribute, summary in attributes.items():
        for name in measures:
            figures = summary.get("measures", {}).get(name, {})
            gap = Estimate.of(figures, "gap", summary.get("cases", 0))
            if math.isnan(gap.value):
                verdicts.append(Verdict(TOO_FEW, f"{attribute} has no two groups to compare in {name}; {enough}"))
                continue
            detail = f"{name} differs by {gap} with {attribute}, and the limit is {limit:.3g}"
            verdicts.append(at_most(gap, limit, detail))
            if name in summary["unjudged"]:
                verdicts.append(Verdict(TOO_FEW, f"some groups of {attribute} are left out of {name}; {enough}"))
    return _worst_with_count(verdicts, "comparison")


def _worst_with_count(verdicts: Sequence[Verdict], part: str) -> Verdict:
    worst = worst_of(verdicts)
    others = sum(each.result == worst.result for each in verdicts) - 1
    words = {FAIL: "failed", TOO_FEW: "had too few cases"}.get(worst.result)
    more = counted(others, f"more {part}")
    return worst._replace(detail=f"{worst.detail}; {more} {words}") if others and words else worst
