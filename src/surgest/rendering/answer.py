"""An answer, and the comparisons on which answers rest."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Metrics = Mapping[str, Any]

INTERVALS = "Brackets hold 95\N{NO-BREAK SPACE}% intervals: the range of values that the data leave plausible."


class Answer(NamedTuple):
    """Text between backticks is a command or a setting. A sentence that names a site is markup."""

    verdict: str
    details: Sequence[str] = ()
    # What the figures should be compared with.
    yardstick: str = ""
    next_step: str = ""
    needs_attention: bool = False


def lies_above(figures: Metrics, measure: str, level: float) -> bool:
    """Whether the whole interval does. An undefined bound is NaN when it is computed, and None when it is read."""
    low = figures["interval"][measure]["low"]
    return low is not None and low > level


def lies_below(figures: Metrics, measure: str, level: float) -> bool:
    high = figures["interval"][measure]["high"]
    return high is not None and high < level


def main_study(by_source: Mapping[Any, Metrics]) -> tuple[Any, Metrics]:
    """An outcome's study of the timelines that params.yaml prefers or, if that one was skipped, of the others."""
    return min(by_source.items(), key=lambda study: "skipped" in study[1])
