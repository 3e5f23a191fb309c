"""What the columns of a lab's own spreadsheet hold, by their usual names."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from surgest.annotations.source import Unit
from surgest.storage.user_files.sheets import header_key

# Each role's plain names, and then those that may as well mean something else.
TIMES = {
    "start": (("start", "begin", "beginning"), ("onset",), ("from", "first"), ("in",)),
    "end": (("end", "stop", "finish"), ("to", "until", "last"), ("offset", "out")),
    "duration": (("duration", "dur"), ("length",)),
}
UNITS: dict[str, Unit] = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), "ms"),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), "min"),
    **dict.fromkeys(("frame", "frames"), "frames"),
}
LABELS = (
    ("label",),
    ("gesture", "surgeme"),
    (
        "action",
        "activity",
        "phase",
        "step",
        "behavior",
        "behaviour",
        "class",
        "annotation",
        "event",
        "maneuver",
        "manoeuvre",
    ),
    ("task", "subtask", "category", "type"),
    ("code", "name", "description"),
)
FILLERS = (
    "t",
    "time",
    "timestamp",
    "timecode",
    "at",
    "in",
    "of",
    "no",
    "nr",
    "number",
    "index",
    "idx",
    "video",
    "segment",
)
CLOCK = r"\b(h+:)?m+(in)?:s+(ec)?([.,]\w+)?|\bss\.\w+"
_NUMBERED = "(id|no|nr|number|name)?"
OWNERS = {
    "case_id": [f"case{_NUMBERED}"],
    "media": [f"(video|file|recording|clip)(file)?(path)?{_NUMBERED}"],
    # These name the case where nothing above does.
    "else": [f"({name}){_NUMBERED}" for name in ("surgery|operation", "patient", "trial")],
    "rater": [f"(rater|annotator|observer|coder){_NUMBERED}"],
    "lane": [f"(track|tier){_NUMBERED}"],
}


class TimeColumn(NamedTuple):
    name: str
    unit: Unit | None
    is_clock: bool


def missing_roles(cells: Sequence[str]) -> list[str]:
    has = {
        "a start": time_columns(cells, "start"),
        "an end or a duration": time_columns(cells, "end") or time_columns(cells, "duration"),
        "a label": label_columns(cells),
    }
    return [role for role, columns in has.items() if not columns]


def is_header(cells: Sequence[str]) -> bool:
    return bool(time_columns(cells, "start")) and not missing_roles(cells)


def time_columns(cells: Sequence[str], role: str) -> list[TimeColumn]:
    """Return the columns of this role that have the plainest name. Seconds are preferred to frames."""
    if not re.search("|".join(name for names in TIMES[role] for name in names), _letters("".join(cells).lower())):
        return []
    return _time_columns(tuple(cells), role)


@lru_cache(maxsize=64)
def _time_columns(cells: tuple[str, ...], role: str) -> list[TimeColumn]:
    fillers, unit = f"(?:{'|'.join((*FILLERS, *LABELS[1], *LABELS[2]))}){{0,2}}", f"({'|'.join(UNITS)})?"
    parsed = {cell: re.subn(CLOCK, "", cell[:100].lower().replace("_", " ")) for cell in cells if cell}
    for names in TIMES[role]:
        pattern = re.compile(f"{unit}{fillers}(?:{'|'.join(names)}){fillers}{unit}{fillers}")
        columns = [
            TimeColumn(cell, "s" if clocks else UNITS.get(match[1] or match[2]), bool(clocks))
            for cell, (plain, clocks) in parsed.items()
            if (match := pattern.fullmatch(_letters(plain)))
        ]
        if columns:
            return [each for each in columns if each.unit != "frames"] or columns
    return []


def label_columns(cells: Sequence[str]) -> list[str]:
    """Return the likeliest columns of labels. `gesture` comes before `gesture_name`, and any name before an id."""
    keys = {cell: header_key(cell).removeprefix("surgical") for cell in cells}
    for endings in (["s?", "(label|name|code|type|class)"], ["id"]):
        for names in LABELS:
            for ending in endings:
                if columns := [cell for cell, key in keys.items() if re.fullmatch(f"({'|'.join(names)}){ending}", key)]:
                    return columns
    return []


def owner_columns(cells: Sequence[str]) -> dict[str, str]:
    """Return the columns that name a row's case, video, rater or lane, by the field of a Mark that each gives."""
    columns = {}
    for role, patterns in OWNERS.items():
        matches = (cell for pattern in patterns for cell in cells if re.fullmatch(pattern, _letters(cell.lower())))
        if match := next(matches, None):
            columns[role] = match
    if (other := columns.pop("else", None)) and "media" not in columns:
        columns.setdefault("case_id", other)
    return columns


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text))
