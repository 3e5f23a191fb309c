"""The published criteria for developing and for validating a prediction model, each in independent cases."""

from collections.abc import Callable
from math import asinh, ceil, log

from surgest.core.errors import InputError

SHRINKAGE = 0.9
OPTIMISM = 0.05
RISK_MARGIN = 0.05
# The widths of 95 % intervals in a validation.
PERFORMANCE_WIDTH = 0.1
CALIBRATION_WIDTH = 0.2
# With so many cases beyond the parameters, the residual standard deviation is known to within 10 %.
RESIDUAL_SD_CASES = 234
MOST_CASES = 10**12
_Z = 1.96


def fewest(is_enough: Callable[[int], bool], start: int) -> int:
    """Return the least number from `start` on that is enough, where every larger one is enough too."""
    too_few, enough = start - 1, start
    while not is_enough(enough):
        if enough > MOST_CASES:
            raise InputError("No study could be large enough: the effect, the performance or a share is too small.")
        too_few, enough = enough, 2 * enough
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if is_enough(middle) else (middle, enough)
    return enough


def for_shrinkage(parameters: int, r_squared: float, shrinkage: float = SHRINKAGE) -> int:
    """Return the cases at which effects need no more shrinking than this, given Cox and Snell's R² (Riley 2020)."""
    if r_squared >= shrinkage:
        # The formula falls to zero as R² nears the shrinkage.
        return 0
    return ceil(parameters / ((shrinkage - 1) * log(1 - r_squared / shrinkage)))


def for_optimism(parameters: int, r_squared: float, max_r_squared: float) -> int:
    """Return the cases at which Nagelkerke's apparent R² flatters by no more than `OPTIMISM` (Riley 2020)."""
    return for_shrinkage(parameters, r_squared, r_squared / (r_squared + OPTIMISM * max_r_squared))


def for_overall_risk(risk: float) -> int:
    """Return the cases that give the overall risk to within `RISK_MARGIN` (Riley et al., BMJ 2020)."""
    return ceil((_Z / RISK_MARGIN) ** 2 * risk * (1 - risk))


def for_linear_model(parameters: int, r_squared: float) -> int:
    """Return the cases for a linear model's shrinkage, optimism and residual SD (Riley et al., BMJ 2020).

    The paper's fourth criterion, the precision of the mean, needs the outcome's units and is left out.
    """

    def shrinks_little(cases: int) -> bool:
        apparent = (r_squared * (cases - parameters - 1) + parameters) / (cases - 1)
        return 1 + (parameters - 2) / (cases * log(1 - apparent)) >= SHRINKAGE

    optimism = ceil(1 + parameters * (1 - r_squared) / OPTIMISM)
    return fewest(shrinks_little, start=max(optimism, RESIDUAL_SD_CASES + parameters))


def for_auc(auc: float, risk: float) -> int:
    """Return the cases that give a precise AUC, by Newcombe's variance (Riley et al., Stat Med 2021)."""

    def is_precise(cases: int) -> bool:
        pairs = 1 + (cases / 2 - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))
        return auc * (1 - auc) * pairs / (cases**2 * risk * (1 - risk)) <= _variance(PERFORMANCE_WIDTH)

    return fewest(is_precise, start=2)


def for_observed_over_expected(risk: float, width: float = CALIBRATION_WIDTH) -> int:
    """Return the cases that give a precise ratio of observed to expected events, on the log scale (Riley 2021)."""
    return ceil((1 - risk) / (risk * (asinh(width / 2) / _Z) ** 2))


def for_calibration_slope(information: float) -> int:
    """Return the cases that give a precise calibration slope, given one case's Fisher information (Riley 2021)."""
    return ceil(1 / (information * _variance(CALIBRATION_WIDTH)))


def for_r_squared(r_squared: float) -> int:
    """Return the cases that give a precise R² (Archer et al., Stat Med 2021)."""
    return ceil(4 * r_squared * (1 - r_squared) ** 2 / _variance(PERFORMANCE_WIDTH))


def _variance(width: float) -> float:
    return (width / (2 * _Z)) ** 2
