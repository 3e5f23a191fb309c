"""Counting and listing things in messages."""

from collections.abc import Iterable, Mapping, Sequence

MAX_LISTED = 50


def counted(number: int, one: str, many: str = "") -> str:
    """Return a count with its noun, as in `counted(2, "case")` or `counted(2, "case is", "cases are")`."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def listed(names: Iterable[str]) -> str:
    """Return names between commas. Of a long list, the rest is counted."""
    every = list(names)
    return ", ".join(every[:MAX_LISTED]) + (f" and {len(every) - MAX_LISTED} more" if len(every) > MAX_LISTED else "")


def titled_lists(sections: Mapping[str, Sequence[object]]) -> str:
    """Return each title with its items below it, one on a line."""
    return "".join(
        f"{title}:\n" + "".join(f"  {item}\n" for item in items or ["none"]) for title, items in sections.items()
    )
