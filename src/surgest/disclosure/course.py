"""The course of an outcome over its visits as it may be published: with no small count, and no exact sum."""

import math

import pandas as pd

from surgest.disclosure.small_cells import is_small, round_step, rounded
from surgest.outcomes.dataset.follow_up import FollowUp
from surgest.outcomes.effects.over_visits import VisitMean
from surgest.stats.estimate import Estimate


def telling_visits(data: FollowUp, main: FollowUp) -> list[str]:
    """Return the visits whose totals would tell a few patients' outcomes, by themselves or less the main study's."""
    tables = [data.visits, data.visits.drop(main.cases.index, errors="ignore")]
    tables.append(main.visits.drop(data.cases.index, errors="ignore"))
    return [visit for visit in data.visits if any(_has_small_count(data, table[visit].dropna()) for table in tables)]


def controlled_course(course: list[VisitMean], data: FollowUp, main: FollowUp) -> list[VisitMean]:
    """Return the course without the `telling_visits`, and without a count of the seen where few missed the visit.

    The means are rounded, so that a sum over the cases is uncertain by one SD to each side. Less the exact one of
    Table 1, it could otherwise tell the earlier values of a patient who missed the last visit.
    """
    telling, controlled = telling_visits(data, main), []
    for each in course:
        values = data.visits[each.visit]
        if each.visit in telling:
            each = each.changed(cases=None, mean=Estimate())
        elif values.std() > 0:
            step = round_step(2 * values.std() / len(values))
            each = each.changed(
                mean=Estimate(*(part if math.isnan(part) else rounded(part, step) for part in each.mean))
            )
        controlled.append(each.changed(cases=None) if is_small(values.isna().sum()) else each)
    return controlled


def _has_small_count(data: FollowUp, values: pd.Series) -> bool:
    described = pd.DataFrame(data.kind.characteristics(data.name, values.to_numpy(float)))
    counts = (count for _, each in described.select_dtypes(exclude="number").items() for count in each.value_counts())
    return any(map(is_small, (len(values), *counts)))
