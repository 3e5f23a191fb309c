"""A comparison of groups whose sizes would give a small count of Table 1 away, as it may be published."""

import math

from surgest.analyses.fairness.result import FINEST_STEP, GroupComparison, GroupFigure, Mitigation
from surgest.disclosure.small_cells import round_step, rounded, with_decimals

# Each is a fraction, whose exact value would tell its denominator.
RATES = ("accuracy", "true_positive_rate", "false_positive_rate", "selection_rate", "auc")


def without_group_sizes(figures: GroupComparison, cases: int) -> GroupComparison:
    """Return a comparison with no group's size. `cases` are all those of the model.

    Each rate is rounded to steps no finer than one case of its smallest group, so that any size could give it.
    """
    has_rates = "selection_rate" in figures.measures
    shown, measures = with_decimals(figures, 2) if has_rates else figures, {}
    for name, measure in shown.measures.items():
        exact, step, groups = figures.measures[name].groups, None, {}
        if has_rates and name in RATES:
            step = round_step(max(FINEST_STEP, *(1 / figure.cases for figure in exact.values() if figure.cases)))
        for group, figure in measure.groups.items():
            value = (
                rounded(exact[group].estimate.value, step)
                if step and not math.isnan(figure.estimate.value)
                else figure.estimate.value
            )
            groups[group] = GroupFigure(cases=None, estimate=figure.estimate._replace(value=value))
        measures[name] = measure.changed(groups=groups, step=step)
    mitigation = shown.mitigation.changed(cases=None) if isinstance(shown.mitigation, Mitigation) else shown.mitigation
    return shown.changed(cases=cases, measures=measures, mitigation=mitigation)
