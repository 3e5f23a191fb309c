"""Comparing names that people typed."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

from surgest.core.wording import listed

# More names than this that are one letter apart follow a scheme, and are no slips.
MAX_TWINS = 10
MIN_LETTERS_OF_A_TWIN = 5


def folded(name: str) -> str:
    """The same for names that differ only in letter case, spacing or the way an accent is encoded."""
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold()


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or all of them."""
    choices = list(known)
    by_key = {folded(choice): choice for choice in reversed(choices)}
    nearest = difflib.get_close_matches(folded(name)[:100], by_key, n=1)
    return f"did you mean {by_key[nearest[0]]!r}?" if nearest else f"choose from {listed(choices)}"


def near_twins(names: Iterable[str]) -> list[tuple[str, str]]:
    """Pairs that differ only in punctuation, accents, leading zeros, or by one slip inside a long word."""
    first_of: dict[str, str] = {}
    alike, slips = set(), set()
    for name in sorted(filter(None, names)):
        plain = "".join(
            each for each in unicodedata.normalize("NFD", folded(name[:100])) if not unicodedata.combining(each)
        )
        words = [
            word.lstrip("0") + "#" if word.isdigit() else word for word in re.findall(r"\d+|[^\W\d_]+|[+<>]|-$", plain)
        ]
        whole, start, variants = "".join(words), 0, []
        for word in words:
            # The last letter is left alone, since it is what tells siteA from siteB.
            if word.isalpha() and len(word) >= MIN_LETTERS_OF_A_TWIN:
                variants += [whole[:at] + whole[at + 1 :] for at in range(start, start + len(word) - 1)]
            start += len(word)
        if (first := first_of.setdefault(f"={whole}", name)) != name:
            alike.add((first, name))
        else:
            slips |= {(first_of.setdefault(each, name), name) for each in (whole, *variants)} - {(name, name)}
    return sorted(alike)[:MAX_TWINS] + (sorted(slips) if len(slips) <= MAX_TWINS else [])
