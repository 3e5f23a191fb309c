"""The published criteria for developing and for validating a prediction model, each in independent cases."""

from math import asinh, ceil, log

from surgest.outcomes.sample_size.search import fewest

SHRINKAGE = 0.9
OPTIMISM = 0.05
RISK_MARGIN = 0.05
# Widths of 95 % intervals in a validation.
PERFORMANCE_WIDTH = 0.1
CALIBRATION_WIDTH = 0.2
# With so many cases beyond the parameters, the residual standard deviation is known to within 10 %.
RESIDUAL_SD_CASES = 234
_Z = 1.96


def for_shrinkage(parameters: int, r_squared: float, shrinkage: float = SHRINKAGE) -> int:
    """Predictor effects need shrinking by no more than this, given Cox and Snell's R² (Riley et al., BMJ 2020)."""
    if r_squared >= shrinkage:
        # The formula falls to zero as R² nears the shrinkage.
        return 0
    return ceil(parameters / ((shrinkage - 1) * log(1 - r_squared / shrinkage)))


def for_optimism(parameters: int, r_squared: float, max_r_squared: float) -> int:
    """Nagelkerke's apparent R² flatters by no more than `OPTIMISM` (Riley et al., BMJ 2020)."""
    return for_shrinkage(parameters, r_squared, r_squared / (r_squared + OPTIMISM * max_r_squared))


def for_overall_risk(risk: float) -> int:
    """The overall risk is known to within `RISK_MARGIN` (Riley et al., BMJ 2020)."""
    return ceil((_Z / RISK_MARGIN) ** 2 * risk * (1 - risk))


def for_linear_model(parameters: int, r_squared: float) -> int:
    """Shrinkage, optimism and the residual standard deviation of a linear model (Riley et al., BMJ 2020).

    The paper's fourth criterion, the precision of the mean, needs the outcome's units and is left out.
    """

    def shrinks_little(cases: int) -> bool:
        apparent = (r_squared * (cases - parameters - 1) + parameters) / (cases - 1)
        return 1 + (parameters - 2) / (cases * log(1 - apparent)) >= SHRINKAGE

    optimism = ceil(1 + parameters * (1 - r_squared) / OPTIMISM)
    return fewest(shrinks_little, start=max(optimism, RESIDUAL_SD_CASES + parameters))


def for_auc(auc: float, risk: float) -> int:
    """A precise AUC, by Newcombe's variance (Riley et al., Stat Med 2021)."""

    def is_precise(cases: int) -> bool:
        pairs = 1 + (cases / 2 - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))
        return auc * (1 - auc) * pairs / (cases**2 * risk * (1 - risk)) <= _variance(PERFORMANCE_WIDTH)

    return fewest(is_precise, start=2)


def for_observed_over_expected(risk: float, width: float = CALIBRATION_WIDTH) -> int:
    """A precise ratio of observed to expected events, whose interval is on the log scale (Riley et al. 2021)."""
    return ceil((1 - risk) / (risk * (asinh(width / 2) / _Z) ** 2))


def for_calibration_slope(information: float) -> int:
    """A precise calibration slope, given one case's Fisher information about it (Riley et al., Stat Med 2021)."""
    return ceil(1 / (information * _variance(CALIBRATION_WIDTH)))


def for_r_squared(r_squared: float) -> int:
    """A precise R² (Archer et al., Stat Med 2021)."""
    return ceil(4 * r_squared * (1 - r_squared) ** 2 / _variance(PERFORMANCE_WIDTH))


def _variance(width: float) -> float:
    return (width / (2 * _Z)) ** 2
