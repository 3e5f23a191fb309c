"""What the name of a column, such as `continent_3m`, plainly says of the visit at which it was measured."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from surgest.core.names import WORD_START
from surgest.core.wording import counted

# Each unit's length in days, and its spellings. Numbered visits only need an order.
UNITS = {
    "minute": (1 / 1440, "mins?|minutes?"),
    "hour": (1 / 24, "h|hrs?|hours?"),
    "day": (1, "d|days?|pod"),
    "week": (7, "w|wks?|weeks?"),
    "month": (365.25 / 12, "m|mos?|mon|mths?|months?"),
    "year": (365.25, "y|yrs?|years?"),
    "visit": (1, "visit"),
}
BEFORE_SURGERY = re.compile(r"\b(baseline|pre ?op(erative)?|screening|enroll?ment)\b")


class Visit(NamedTuple):
    """A column's name, taken apart."""

    # The words that are left, which say what was measured.
    measure: str
    days: float
    # What to call the visit, such as "3 months".
    title: str


def visit_in(name: str) -> Visit | None:
    """Return the visit that a name holds as a number with its unit, or None if it holds none or several."""
    words, found = _words(name), []
    for unit, (days, spellings) in UNITS.items():
        for match in re.finditer(rf"\b(?:(\d{{1,4}}) ({spellings})|(?:{spellings}) (\d{{1,4}}))\b", words):
            number, measure = int(match[1] or match[3]), (words[: match.start()] + words[match.end() :]).split()
            # A bare m may also stand for minutes, so it is not spelt out.
            is_bare = "m" in match[0].split()
            title = f"{number}m" if is_bare else f"visit {number}" if unit == "visit" else counted(number, unit)
            found.append(Visit(" ".join(measure), number * days, title))
    return found[0] if len(found) == 1 else None


def is_before_surgery(name: str) -> bool:
    """Return whether a name says that its value was measured before the operation."""
    return bool(BEFORE_SURGERY.search(_words(name)))


def other_visits(name: str, names: Iterable[str]) -> list[str]:
    """Return those of the names that are plainly the same measure as `name`, at a visit after the operation.

    Numbers with no unit count only where three or more are multiples of three, as months and days of follow-up are.
    """
    others = [each for each in names if each != name and not is_before_surgery(each)]
    if own := visit_in(name):
        return [each for each in visits_of(own.measure, others) if visit_in(each) != own]
    numbered = [each for each in others if _numbered_measure(each) == (_numbered_measure(name) or None)]
    return numbered if len(numbered) > 1 else []


def visits_of(measure: str, names: Iterable[str]) -> list[str]:
    """Return those of the names that are plainly this measure at a visit after the operation, from first to last."""
    visits = {name: visit for name in names if (visit := visit_in(name)) and not is_before_surgery(name)}
    own = [name for name, visit in visits.items() if visit.measure == _words(measure) and visit.days]
    return sorted(own, key=lambda name: visits[name].days)


def _numbered_measure(name: str) -> str:
    """Return the words before a name's last, if that is a multiple of three, or else ""."""
    match = re.fullmatch(r"(\D+) ([1-9]\d{0,2})", _words(name))
    return match[1] if match and int(match[2]) % 3 == 0 else ""


def _words(name: str) -> str:
    """Return a name's words and numbers with spaces between, less the arm that ends the name of a REDCap event."""
    return re.sub(r" arm \d+\b", "", " ".join(re.findall(r"\d+|[^\W\d_]+", WORD_START.sub(" ", name).casefold())))
