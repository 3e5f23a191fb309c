"""A landmark analysis: only each case's first seconds give features, and only the cases still under way are studied."""

from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from surgest.core.errors import InputError
from surgest.outcomes.settings import Outcome
from surgest.stats.censoring import times_and_events
from surgest.stats.ranks import spearman


class Landmark(NamedTuple):
    time_s: float
    # Of the whole cases, by id.
    lengths_s: pd.Series
    # Cases whose outcome is known from elsewhere to have been decided by then.
    decided: Collection[str] = ()

    def settled(self, values: pd.Series, outcome: Outcome) -> Outcome:
        """With `during_case`, where the times and the lengths show it. It refuses where that matters and is unclear."""
        if outcome.kind != "time_to_event" or outcome.during_case is not None:
            return outcome
        both = pd.concat([values, self.lengths_s], axis="columns").dropna().to_numpy(float)
        times, lengths_s = times_and_events(both[:, 0])[0], both[:, 1]
        if not (times <= self.time_s).any():
            return outcome
        outlasting, filling = (times > 1.1 * lengths_s).mean(), (times > lengths_s / 4).mean()
        during_case = outlasting <= 0.1 and filling > 0.5 and spearman(times, lengths_s) > 0.5
        if not during_case and outlasting < 0.25:
            raise InputError(
                f"{values.name}: some times are under the landmark of {self.time_s:g} s, and such a case must be left "
                "out if its event was in the case itself. Set the outcome's `during_case` (--during-case) to yes if "
                "the times are seconds from the case's start, or to no if they are of the follow-up"
            )
        return outcome.model_copy(update={"during_case": bool(during_case)})

    def ended_before(self, values: pd.Series, outcome: Outcome) -> pd.Index:
        """The cases that were over by the landmark, or had had their event."""
        ended = self.lengths_s.index[self.lengths_s < self.time_s]
        return ended.union(had_event(values, outcome, self.time_s)).union(list(self.decided))


def had_event(values: pd.Series, outcome: Outcome, landmark_s: float | None) -> pd.Index:
    """The cases whose event or censoring came no later than the landmark."""
    if not (landmark_s and outcome.during_case):
        return values.index[:0]
    return values.index[times_and_events(values.to_numpy(float))[0] <= landmark_s]
