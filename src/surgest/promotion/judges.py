"""What each gate makes of the result of a study or an audit."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from surgest.analyses.fairness.result import MIN_GROUP_CASES, GroupComparison
from surgest.analyses.sites import result as sites
from surgest.core.wording import counted
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.measures.measure import CALIBRATION_SLOPE, MEAN_ERROR, Performance
from surgest.promotion.verdicts import FAIL, TOO_FEW, Measurement, Verdict, at_least, at_most, between, leads, worst_of
from surgest.stats.bootstrap import MIN_GROUPS
from surgest.stats.estimate import Estimate
from surgest.workspace.gate_settings import CalibrationLimits


def no_worse(difference: Measurement, tolerance: float, higher_is_better: bool, figures: str) -> Verdict:
    """Judge the candidate's figure less the champion's. `figures` gives both in words."""
    worst = -tolerance if higher_is_better else tolerance
    detail = f"{figures}, a difference of {difference}, and {worst:+g} is allowed"
    return (at_least if higher_is_better else at_most)(difference, worst, detail)


def better_than_chance(measured: Measurement, measure: str, chance: float, margin: float) -> Verdict:
    figure = f"{measure} {measured} against {chance:g}" if chance else f"it leads chance by {measured} in {measure}"
    return leads(measured, chance, margin, f"{figure}, and a lead of {margin:g} is wanted")


def better_than_length(gain: Measurement, measure: str, margin: float) -> Verdict:
    """Judge an outcome model's gain over a model of the case's length alone."""
    verdict = leads(gain, 0, margin, f"it gains {gain} in {measure} over length alone, and {margin:g} is wanted")
    return verdict._replace(detail=f"{verdict.detail}; length does as well") if verdict.result == FAIL else verdict


def calibration(
    study: Performance, cases: int, kind: OutcomeKind, spread: float, limits: CalibrationLimits
) -> Iterator[Verdict]:
    """Yield the verdicts on the calibration slope and on the mean prediction."""
    slope, error = Measurement(study[CALIBRATION_SLOPE], cases), Measurement(study[MEAN_ERROR], cases)
    least, most, limit = 1 / limits.slope, limits.slope, kind.scoring.gap_limit(limits.rate, limits.error, spread)
    yield between(slope, least, most, f"slope {slope}, and the limits are {least:.2g} and {most:g}")
    yield between(error, -limit, limit, f"mean error {error}, and the limit is {limit:.3g} either way")


def worst_site(by_site: sites.BySite, measure: str, floor: float) -> Verdict:
    """Judge each site by the model that was trained without it, and return the worst verdict."""
    verdicts = []
    for site, figures in by_site.items():
        (value, low, high), cases = figures.left_out or Estimate(), figures.cases
        if figures.verdict == sites.NO_TRAINING:
            verdicts.append(Verdict(TOO_FEW, f"without {site}, there are {sites.NO_TRAINING}"))
        elif figures.verdict == sites.TOO_FEW or math.isnan(value):
            verdicts.append(
                at_least(Measurement(Estimate(value), cases), floor, f"{site} has {counted(cases, 'case')}")
            )
        else:
            if low == high and measure != "accuracy":
                # Every resample of a perfect ranking is perfect. So allow for three more cases, ranked by chance.
                low, high = low - 3 / cases, min(high + 3 / cases, 1)
            left_out = Measurement(Estimate(value, low, high), cases)
            verdicts.append(
                at_least(left_out, floor, f"{measure} {left_out} with {site} left out, and the floor is {floor:g}")
            )
    return _worst_with_count(verdicts, "site")


def fairness_gap(attributes: Mapping[str, GroupComparison | None], measures: Sequence[str], limit: float) -> Verdict:
    """Judge one model's gaps by each attribute, which has None if it had no two groups, and return the worst."""
    verdicts, enough = [], f"each takes {MIN_GROUP_CASES} cases that count, by {MIN_GROUPS} surgeons"
    for (attribute, compared), name in product(attributes.items(), measures):
        if not compared or name not in compared.measures or math.isnan(compared.measures[name].gap.value):
            verdicts.append(Verdict(TOO_FEW, f"{attribute} has no two groups to compare in {name}; {enough}"))
            continue
        gap = Measurement(compared.measures[name].gap, compared.cases)
        verdicts.append(at_most(gap, limit, f"{name} differs by {gap} with {attribute}, and the limit is {limit:.3g}"))
        if name in compared.unjudged:
            verdicts.append(Verdict(TOO_FEW, f"some groups of {attribute} are left out of {name}; {enough}"))
    return _worst_with_count(verdicts, "comparison")


def _worst_with_count(verdicts: Sequence[Verdict], part: str) -> Verdict:
    worst = worst_of(verdicts)
    others = sum(verdict.result == worst.result for verdict in verdicts) - 1
    words = {FAIL: "failed", TOO_FEW: "had too few cases"}.get(worst.result)
    more = counted(others, f"more {part}")
    return worst._replace(detail=f"{worst.detail}; {more} {words}") if others and words else worst
