"""The content of gestures.json. Its counts of cases are on the page alone, since Table 1 counts nearly the same."""

from surgest.outcomes.settings import Source
from surgest.stats.results import Number, Result


class Use(Result):
    """The gestures of one label, or of all, in some cases."""

    # The cases that have such a gesture.
    cases: int | None = None
    per_case: Number
    mean_length_s: Number
    percent_of_time: Number


class Description(Result):
    """The gestures of some cases: all together, and those of each label that occurs."""

    total: Use
    labels: dict[str, Use]


class Described(Result):
    """The timelines of one origin."""

    cohort: Description
    # It is empty for a cohort of one site.
    sites: dict[str, Description]


class Confused(Result):
    """What the recogniser made of one label's annotated time."""

    cases: int | None = None
    percent_taken_for: dict[str, Number]


class GestureResult(Result):
    """The gestures of the cases that are not held out."""

    timelines: dict[Source, Described]
    # By annotated label, out of fold. It is empty without a recogniser.
    confusion: dict[str, Confused]
    simulated: bool
