"""The columns of Table 1. Every part divides the same cases, so that no part less another describes a few patients."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from surgest.disclosure.small_cells import is_small, isolates_few
from surgest.outcomes.dataset.follow_up import over_all_visits
from surgest.outcomes.dataset.study_data import StudyData
from surgest.validation.development import MIN_CELL

SMALL_SITES, CENSORED, NOT_ANALYSED = "Smaller sites", "censored earlier", "not analysed"


@dataclass(frozen=True)
class Groupings:
    """The ways in which Table 1 divides its cases. None stands for one that cannot be shown."""

    cases: pd.Index
    by_outcome: dict[str, pd.Series | None]
    by_site: pd.Series | None

    @classmethod
    def of(cls, sites: pd.Series, studies: Sequence[StudyData]) -> Self:
        """Return the groupings, without any that differs from earlier ones in a few cases. `sites` is by case."""
        cases = described_cases(sites.index, studies)
        columns = [np.ones(len(cases), bool)]

        def admitted(groups: pd.Series | None) -> pd.Series | None:
            if groups is None or isolates_few(np.array([*columns, *(masks := members(groups, cases))])):
                return None
            columns.extend(masks)
            return groups

        by_outcome = {data.name: None if data.obstacle() else admitted(_by_outcome(data, cases)) for data in studies}
        return cls(cases, by_outcome, admitted(merged_sites(sites[cases])))


def described_cases(cases: pd.Index, studies: Sequence[StudyData]) -> pd.Index:
    """Return the cases that were analysed for any outcome, or all if none could be studied."""
    analysed = {case for data in map(over_all_visits, studies) if not data.obstacle() for case in data.cases.index}
    return cases[cases.isin(analysed)] if analysed else cases


def members(groups: pd.Series, cases: pd.Index) -> list[np.ndarray]:
    """Return which of the cases are in each group, in the order in which the groups first occur."""
    return [cases.isin(groups.index[groups == name]) for name in groups.dropna().unique()]


def outcome_groups(data: StudyData) -> pd.Series:
    """Return each analysed case's group: the higher outcomes, the lower ones, and then those censored earlier."""
    cut = data.kind.cut(data.values)
    above = pd.Series(data.kind.above(data.values, cut), data.cases.index).sort_values(ascending=False, kind="stable")
    return above.map(dict(zip((1.0, 0.0), data.kind.group_names(data.title, cut), strict=True))).fillna(CENSORED)


def outcome_categories(data: StudyData) -> list[pd.Series]:
    """Return each way in which the outcome sorts the analysed cases, such as by level or by whether it was seen."""
    table = pd.DataFrame(data.kind.characteristics(data.name, data.values), data.cases.index)
    return [values.astype("str") for _, values in table.select_dtypes(exclude="number").items()]


def merged_sites(sites: pd.Series) -> pd.Series | None:
    """Return each case's site, with the small ones last and as one group. None if there is nothing to compare."""
    sizes = sites.value_counts().sort_index().sort_values(kind="stable")
    small = int((sizes < MIN_CELL).sum())
    merged = sizes.index[: small + bool(small and sizes.iloc[:small].sum() < MIN_CELL)]
    groups = sites.sort_values(kind="stable", key=lambda names: names.where(~names.isin(merged)))
    groups = groups.where(~groups.isin(merged), SMALL_SITES)
    return groups if groups.nunique() > 1 else None


def _by_outcome(data: StudyData, cases: pd.Index) -> pd.Series | None:
    """Return each case's column by outcome, or None if a column would be small.

    Cases with neither outcome get a column of their own or, if they are few, join one whose heading says so.
    """
    not_analysed = NOT_ANALYSED + data.kind.at_last_visit
    groups = pd.concat([outcome_groups(data), pd.Series(not_analysed, cases.difference(data.cases.index), "str")])
    sizes = groups.value_counts(sort=False)
    main, others = (sizes[sizes.index.isin([CENSORED, not_analysed]) == flag] for flag in (False, True))
    if len(main) < 2 or is_small(main.to_numpy()).any():
        return None
    if is_small(others.to_numpy()).any():
        joined = [*([main.idxmax()] if is_small(others.sum()) else []), *others.index]
        groups = groups.mask(groups.isin(joined), ", or ".join(joined))
    return groups.str[:1].str.upper() + groups.str[1:]
