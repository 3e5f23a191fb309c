"""Comparing names that people typed."""

import difflib
import unicodedata
from collections.abc import Iterable

MAX_LISTED = 50


def folded(name: str) -> str:
    """The same for names that differ only in letter case, spacing or the way an accent is encoded."""
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold()


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or all of them."""
    choices = list(known)
    by_key = {folded(choice): choice for choice in reversed(choices)}
    nearest = difflib.get_close_matches(folded(name)[:100], by_key, n=1)
    return f"did you mean {by_key[nearest[0]]!r}?" if nearest else f"choose from {listed(choices)}"


def listed(names: Iterable[str]) -> str:
    every = list(names)
    return ", ".join(every[:MAX_LISTED]) + (f" and {len(every) - MAX_LISTED} more" if len(every) > MAX_LISTED else "")
