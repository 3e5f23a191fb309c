"""A landmark analysis: only each case's first seconds give features, and only the cases still under way are studied."""

from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from surgest.outcomes.kinds.registry import Outcome, kind_of


class Landmark(NamedTuple):
    time_s: float
    # The lengths of the whole cases, by id.
    lengths_s: pd.Series
    # The cases whose outcome is known from elsewhere to have been decided by then.
    decided: Collection[str] = ()

    def settled(self, values: pd.Series, outcome: Outcome) -> Outcome:
        """Return the outcome, with whatever its kind needs to know at a landmark filled in from these values."""
        return outcome.with_options(kind_of(outcome).at_landmark(values, self.lengths_s, self.time_s))

    def ended_before(self, values: pd.Series, outcome: Outcome) -> pd.Index:
        """Return the cases that were over by the landmark, or whose outcome was decided by then."""
        ended = self.lengths_s.index[self.lengths_s < self.time_s]
        return ended.union(kind_of(outcome).decided_by(values, self.time_s)).union(list(self.decided))
