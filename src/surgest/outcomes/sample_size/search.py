"""Solving a criterion for the number of cases."""

from collections.abc import Callable

from surgest.core.errors import InputError

MOST_CASES = 10**12


def fewest(is_enough: Callable[[int], bool], start: int) -> int:
    """The least number from `start` on that is enough, where every larger one is enough too."""
    too_few, enough = start - 1, start
    while not is_enough(enough):
        if enough > MOST_CASES:
            raise InputError("No study could be large enough: the effect, the performance or a share is too small.")
        too_few, enough = enough, 2 * enough
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if is_enough(middle) else (middle, enough)
    return enough
