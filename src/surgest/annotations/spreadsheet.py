"""A lab's own spreadsheet: a start, an end or a duration, and a label, under their usual names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from surgest.annotations.marks import Counted, Marks, table_of
from surgest.annotations.source import Source, Unit
from surgest.errors import Fault, InputError
from surgest.storage.sheets import Sheet, clock_seconds, find_headers, header_key, sheet_below

ROLES = {
    "start": ("start", "begin", "beginning", "onset", "from", "first", "in"),
    "end": ("end", "stop", "finish", "offset", "to", "until", "last", "out"),
    "duration": ("duration", "dur", "length"),
}
UNITS: dict[Unit, tuple[str, ...]] = {
    "s": ("s", "sec", "secs", "second", "seconds"),
    "ms": ("ms", "msec", "millis", "millisecond", "milliseconds"),
    "min": ("min", "mins", "minute", "minutes"),
    "frames": ("frame", "frames"),
}
SECONDS = {"s": 1, "ms": 0.001, "min": 60, "frames": 1}
FILLERS = ("t", "time", "timestamp", "at", "in", "no", "nr", "number", "index", "idx")
# The first that a sheet has is its label. Of the rest, the user chooses if it has several.
FIRST_LABELS = ("label", "gesture")
OTHER_LABELS = (
    "action",
    "activity",
    "phase",
    "step",
    "surgeme",
    "behavior",
    "behaviour",
    "class",
    "annotation",
    "event",
)
LAST_LABELS = ("code", "name", "description")
NAMES = {
    "case_id": ("caseid", "case", "caseno", "casenumber"),
    "media": ("video", "videoid", "videoname", "videofile", "file", "filename", "recording"),
    "rater": ("rater", "annotator", "observer"),
    "lane": ("track", "tier"),
}


class _Time(NamedTuple):
    column: str
    unit: Unit | None


def is_header(cells: Sequence[str]) -> bool:
    times = _time_columns(cells)
    return "start" in times and ("end" in times or "duration" in times) and bool(_label_columns(cells))


def read(source: Source) -> Marks:
    if not (found := find_headers(source.grids, is_header)):
        raise source.error("no row names a start, an end or a duration, and a label, as in start_s,end_s,label")
    parts = [_marks(source, sheet_below(grid, row), grid.worksheet if len(found) > 1 else "") for grid, row in found]
    if len({part.counted for part in parts}) > 1:
        raise source.error("some of its sheets count frames, and others do not")
    faults, notes = [each for part in parts for each in part.faults], [each for part in parts for each in part.notes]
    return Marks(table_of(pd.concat(part.table for part in parts)), faults, notes, parts[0].counted, typed=True)


def _marks(source: Source, sheet: Sheet, worksheet: str) -> Marks:
    cells, times = sheet.cells, _time_columns(list(sheet.cells))
    start, until = times["start"], times.get("end") or times["duration"]
    # One header's unit holds for the other too, as in `Start (ms), End`.
    units = [own.unit or source.settings.unit or other.unit or "s" for own, other in ((start, until), (until, start))]
    if units.count("frames") == 1:
        raise InputError(f"{sheet.name}: only one of {start.column!r} and {until.column!r} counts frames")
    starts, ends = (_values(sheet, own.column, unit) for own, unit in zip((start, until), units, strict=True))
    if "end" not in times:
        ends += starts
    names = {role: cells[column] for role, keys in NAMES.items() if (column := _column(sheet, keys))}
    for role in names.keys() & {"case_id", "media"}:
        if role == "case_id" or "case_id" not in names:
            sheet.faults += [
                Fault(sheet.name, row, f"{names[role].name} is empty") for row in cells.index[names[role] == ""]
            ]
    if "media" in names:
        names.setdefault("case_id", names["media"])
    label, several = _label_column(source, sheet)
    table = pd.DataFrame({"row": cells.index, "start_s": starts, "end_s": ends, "label": cells[label], **names})
    table = table.assign(session=worksheet, category=label if several else "")
    if "end" in times and units[0] == "frames":
        table["end_s"] += _ends_are_included(table)
    # A timeline CSV has this column where it was predicted. Under other headers, it is a rater's own rating.
    if (column := sheet.column_named("confidence")) and header_key(start.column) == "starts":
        table = table.assign(confidence=sheet.numbers(cells[column]))
        table = table.assign(
            model_labelled=table["confidence"].between(0, 1).any() and not (table["confidence"] > 1).any()
        )
    notes = []
    if source.settings.fps and not (start.unit or until.unit or source.settings.unit):
        notes.append(
            f"{sheet.name}: bare numbers are read as seconds; if they are frames, say so with {source.option('unit')}"
        )
    return Marks(table_of(table), sheet.faults, notes, Counted() if units[0] == "frames" else None)


def _values(sheet: Sheet, column: str, unit: Unit) -> pd.Series:
    texts = sheet.cells[column]
    if unit == "frames":
        values = sheet.numbers(texts).where(lambda numbers: numbers % 1 == 0)
        sheet.add_faults(texts[values.isna()], "is not a frame number")
        return values
    if unit == "s":
        return sheet.seconds(column)
    return sheet.seconds(column) * texts.map(clock_seconds).isna().map({True: SECONDS[unit], False: 1})


def _ends_are_included(table: pd.DataFrame) -> bool:
    """So they are where neighbours go 0-24, 25-49 more often than 0-25, 25-50."""
    ordered = table.sort_values("start_s")
    steps = (
        ordered.groupby(list(table.columns.intersection(list(NAMES))) or "session")["start_s"].shift(-1)
        - ordered["end_s"]
    )
    return bool((steps == 1).sum() + (table["start_s"] == table["end_s"]).sum() > (steps == 0).sum())


def _label_column(source: Source, sheet: Sheet) -> tuple[str, bool]:
    """And whether a track's name chose it."""
    columns, tracks = _label_columns(list(sheet.cells)), set(map(header_key, source.settings.track))
    if chosen := [column for column in sheet.cells if header_key(column) in tracks]:
        return chosen[0], True
    if len(filled := [column for column in columns if (sheet.cells[column] != "").any()]) > 1:
        raise InputError(
            f"{sheet.name}: its labels could be {' or '.join(map(repr, filled))}; choose with {source.option('track')}"
        )
    return (filled or columns)[0], False


def _label_columns(cells: Sequence[str]) -> list[str]:
    keys = {
        cell: re.sub("(?<=.)(label|name|code|type|class|id)$", "", header_key(cell)).removesuffix("s") for cell in cells
    }
    for names in (*([name] for name in FIRST_LABELS), OTHER_LABELS, LAST_LABELS):
        found = [cell for cell, key in keys.items() if key in [name.removesuffix("s") for name in names]]
        if found:
            # `gesture` before `gesture_id`.
            return [cell for cell in found if header_key(cell) in names] or found
    return []


def _column(sheet: Sheet, keys: Sequence[str]) -> str | None:
    return next(filter(None, map(sheet.column_named, keys)), None)


def _time_columns(cells: Sequence[str]) -> dict[str, _Time]:
    """Where a sheet gives a time twice, seconds win over frames."""
    found: dict[str, _Time] = {}
    for cell in cells:
        parsed = _time_column(cell)
        if parsed and (parsed[0] not in found or found[parsed[0]].unit == "frames"):
            found[parsed[0]] = _Time(cell, parsed[1])
    if (
        "duration" in found
        and found.get("start", found["duration"]).unit != "frames"
        and found.get("end", found["duration"]).unit == "frames"
    ):
        found.pop("end", None)
    return found


def _time_column(cell: str) -> tuple[str, Unit | None] | None:
    clock = r"\b(h+:)?m+(in)?:s+(ec)?([.,]\w+)?|\bss\.\w+"
    plain, is_clock = re.subn(clock, "", cell[:100].lower().replace("_", " "))
    plain = re.sub("[^a-z]", "", plain)
    fillers, units = f"(?:{'|'.join(FILLERS)}){{0,2}}", {name: unit for unit, names in UNITS.items() for name in names}
    unit = f"({'|'.join(units)})?"
    for role, names in ROLES.items():
        if match := re.fullmatch(f"{unit}{fillers}(?:{'|'.join(names)}){fillers}{unit}{fillers}", plain):
            return role, "s" if is_clock else units.get(match[1] or match[2])
    return None
