"""Finding the numbers in a column that may be codes for no value, as 999 is among scores from 5 to 25."""

import re

import numpy as np

# The customary codes. Those of the second kind are also common values, and count only if they recur or have company.
CUSTOMARY = re.compile(r"9{2,}(\.9+)?|9\.9+|8{2,}|7{3,}|6{3,}|5{3,}|9{2,}[5-8]")
ALSO_VALUES = re.compile(r"[1-9]|9[5-8]|77|66|55")
# Any other whole number is doubted if it recurs so many times the range of the rest away from it.
FAR_FOR_ANY = 10
MAX_SHARE_OF_ZEROS, MIN_VALUES_OF_A_SCALE = 0.2, 10


def outlying_codes(numbers: np.ndarray, doubts_zero: bool = True) -> list[float]:
    """Return the values that lie so far from the others that they are more likely codes than measurements.

    With `doubts_zero`, a few zeros far below all other values are among them.
    """
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    # A code at one end would otherwise widen the range by which one at the other end is judged.
    is_inner = np.array(
        [not CUSTOMARY.fullmatch(f"{-value:g}") for value in values[:5]] + [True] * len(values[5:]), bool
    )
    high = _highest(values[is_inner], counts[is_inner])
    values, counts = (each[: len(each) - len(high)] for each in (values, counts))
    low = _below_zero(values, counts) or [-value for value in _highest(-values[::-1], counts[::-1])]
    values, counts = values[len(low) :], counts[len(low) :]
    is_scale = len(values) > MIN_VALUES_OF_A_SCALE and values[0] == 0 and values[1] > values[-1] - values[1]
    zero = [0.0] if doubts_zero and is_scale and counts[0] < MAX_SHARE_OF_ZEROS * counts.sum() else []
    return sorted([*low, *zero, *_spikes(values, counts), *high])


def _highest(values: np.ndarray, counts: np.ndarray) -> list[float]:
    """Return the codes at the top of these sorted values."""
    found: list[float] = []
    for place in range(len(values) - 1, max(0, len(values) - 8), -1):
        value, text, rest = values[place], f"{values[place]:.15g}", values[:place]
        gap, span, recurs = value - rest[-1], rest[-1] - rest[0], counts[place:].sum() > 1
        if value <= 0:
            break
        if CUSTOMARY.fullmatch(text):
            is_code = gap > span * (1 if not recurs else 0.2 if len(rest) > MIN_VALUES_OF_A_SCALE else 0.5)
        elif len(text) == 1:
            is_graded = values[-1] >= 9 and value >= 7 and rest[0] >= 0 and not (rest % 1).any()
            is_code = is_graded and gap >= 3 and len(rest) > 1 and (counts[place] > 1 or rest[-1] <= 2)
        elif ALSO_VALUES.fullmatch(text):
            # A few ages may lie close together by chance, so their range says little.
            is_code = gap > span * (1 if recurs else 3) and (len(rest) > MIN_VALUES_OF_A_SCALE or gap > rest[-1])
        else:
            is_rare = 1 < counts[place] < counts[:place].sum() and len(rest) > 1
            return [*values[place:]] if is_rare and value % 1 == 0 and gap > FAR_FOR_ANY * span else found
        found = [*values[place:]] if is_code else found
    return found


def _below_zero(values: np.ndarray, counts: np.ndarray) -> list[float]:
    """Return the negative values if they are all codes, in a column whose other values cannot be negative."""
    negative, rest = values[values < 0], values[values >= 0]
    if not 0 < len(negative) <= 4 or len(rest) < 2:
        return []
    if not all(CUSTOMARY.fullmatch(text) or ALSO_VALUES.fullmatch(text) for text in map("{:g}".format, -negative)):
        return []
    # A change in a score runs through zero in steps of one, and reaches about as far to both sides.
    is_apart = rest[0] - negative[-1] > 2 or (rest % 1 != 0).mean() > 0.6
    is_lone = (
        negative[-1] == -1
        and -2 not in negative
        and (len(rest) == 2 or (counts[len(negative) - 1] > 1 and rest[-1] >= 10))
    )
    return [*negative] if is_apart or is_lone else []


def _spikes(values: np.ndarray, counts: np.ndarray) -> list[float]:
    """Return 999 and its like where they lie among the values, but are far commoner than the numbers beside them."""
    return [
        code
        for code in (999.0, 9999.0, 99999.0)
        if counts[values == code].sum() > 2 + 3 * counts[np.isin(values - code, (-2, -1, 2, 3))].max(initial=0)
    ]
