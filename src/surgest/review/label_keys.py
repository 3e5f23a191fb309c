"""A key for each label."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

# In the order in which they are given out. The page's own commands have the other keys.
FREE_KEYS = "123456789qwertiopdfghjklcvn" + ascii_uppercase.replace("U", "").replace("Z", "")


def label_keys(labels: Sequence[str]) -> dict[str, str]:
    """A label of one letter keeps that letter, and one such as G5 its digit. Past the last key, a label has none."""
    found: dict[str, str] = {}
    for label in labels:
        own = re.fullmatch(r"([a-zA-Z])|\D*([1-9])", label)
        if own and (key := own[1] or own[2]) in FREE_KEYS and key not in found.values():
            found[label] = key
    rest = (label for label in labels if label not in found)
    return found | dict(zip(rest, [key for key in FREE_KEYS if key not in found.values()], strict=False))
