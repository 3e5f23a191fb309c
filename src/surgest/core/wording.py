"""Counting and listing things in messages."""

from collections.abc import Iterable, Mapping, Sequence

MAX_LISTED = 50


def counted(number: int, one: str, many: str = "") -> str:
    """Such as `counted(2, "case")`, or with a verb `counted(2, "case is", "cases are")`."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def listed(names: Iterable[str]) -> str:
    every = list(names)
    return ", ".join(every[:MAX_LISTED]) + (f" and {len(every) - MAX_LISTED} more" if len(every) > MAX_LISTED else "")


def titled_lists(sections: Mapping[str, Sequence[object]]) -> str:
    return "".join(
        f"{title}:\n" + "".join(f"  {each}\n" for each in own or ["none"]) for title, own in sections.items()
    )
