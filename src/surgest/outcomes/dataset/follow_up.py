"""The study of an outcome at several visits, in which every case that was seen at any of them counts."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from surgest.outcomes.dataset.study_data import MIN_CASES, StudyData, Units
from surgest.outcomes.sample_size.adequacy import StudyDesign

# The fields in which it differs from the study of the last visit.
OWN_FIELDS = ("features", "clinical", "levels", "flow", "constant_covariates")


@dataclass(frozen=True, kw_only=True)
class FollowUp(StudyData):
    """The cases that have features and any visit. A `value` is that of the last visit, or NaN if it was missed."""

    # The values, with a column for each visit by its name.
    visits: pd.DataFrame

    def subset(self, chosen: np.ndarray | pd.Series) -> Self:
        return replace(super().subset(chosen), visits=self.visits[chosen])

    @cached_property
    def varying_visits(self) -> list[str]:
        """Return the visits at which some cases differ. The others can say nothing of any feature."""
        return [visit for visit, values in self.visits.items() if values.nunique() > 1]

    @cached_property
    def observations(self) -> pd.DataFrame:
        """Return a row for each case at each visit that it attended, with the case's place in `cases` under `case`."""
        table = self.visits.to_numpy(float)
        places = np.nonzero(~np.isnan(table))[0]
        return self.cases.iloc[places].assign(value=table[~np.isnan(table)], case=places).reset_index(drop=True)

    @cached_property
    def units(self) -> Units:
        units = Units.of(self.observations, self.kind)
        return units._replace(codes=units.codes[~self.observations["case"].duplicated()])

    @cached_property
    def ordered(self) -> np.ndarray:
        """Return how far each case lies from the others, on average over its visits.

        Each visit is centred first, or a case that only came early would seem to have done badly.
        """
        known = (self.visits[visit].dropna() for visit in self.varying_visits)
        scores = {each.name: pd.Series(self.kind.exposure(each.to_numpy(float)), each.index) for each in known}
        table = pd.DataFrame(scores, self.visits.index, dtype=float)
        return (table - table.mean()).mean(axis="columns").fillna(0).to_numpy()

    @property
    def exposure(self) -> np.ndarray:
        return self.ordered / (2 * self.ordered.std())

    @property
    def design(self) -> StudyDesign:
        return replace(super().design, counts_events=False)

    def value_obstacle(self) -> str | None:
        return None if self.varying_visits else "no two cases differ at any visit"

    def obstacle(self) -> str | None:
        return super().obstacle() if len(self.cases) < MIN_CASES else self.value_obstacle()


def with_visits(gather: Callable[[pd.Series], StudyData], table: pd.DataFrame, name: str) -> StudyData:
    """Return the study that `gather` makes of the column `name`, with the cases of all its visits if it has several.

    `table` has the columns of the kind's `formats`.
    """
    data = gather(table[name])
    if len(columns := data.kind.visits) < 2:
        return data
    visits = table[list(columns.values())].set_axis(list(columns), axis="columns")
    seen = gather(visits.ffill(axis="columns").iloc[:, -1].rename(name))
    return replace(data, followed=(seen, visits.loc[seen.cases.index]))


def over_all_visits(data: StudyData) -> StudyData:
    """Return the study in which effects and associations are tested: that of all visits, if there are several."""
    if not data.followed:
        return data
    seen, visits = data.followed
    names = (each.name for each in fields(data) if each.init)
    given = {name: getattr(seen if name in OWN_FIELDS else data, name) for name in names}
    given.update(cases=seen.cases.assign(value=visits.iloc[:, -1]), followed=None)
    return FollowUp(**given, visits=visits)
