"""The order in which cases are labelled."""

from collections import Counter
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any

from surgest.storage.hashing import hash_values


def balanced_order(waiting: Iterable[Any], done: Iterable[Any]) -> list[Any]:
    """Return the waiting cases so that the sites take turns, and within each its surgeons, given those that are done.

    A case is anything with a `case_id`, a `site` and a `surgeon`. The order of one surgeon's cases is arbitrary.
    """
    cases, finished = sorted(waiting, key=lambda case: hash_values(case.case_id)), list(done)
    return _in_turns(_in_turns(cases, finished, attrgetter("site", "surgeon")), finished, attrgetter("site"))


def _in_turns(cases: list[Any], done: list[Any], group_of: Callable[[Any], object]) -> list[Any]:
    counts, turns = Counter(map(group_of, done)), {}
    for case in cases:
        counts[group_of(case)] += 1
        turns[case.case_id] = counts[group_of(case)]
    return sorted(cases, key=lambda case: turns[case.case_id])
