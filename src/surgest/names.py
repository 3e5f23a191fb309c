"""Comparing names that people typed."""

import difflib
import unicodedata
from collections.abc import Iterable


def folded(name: str) -> str:
    """The same for names that differ only in letter case, spacing or the way an accent is encoded."""
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold()


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or all of them."""
    choices = list(known)
    nearest = difflib.get_close_matches(name, choices, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}"
