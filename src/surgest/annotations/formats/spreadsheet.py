"""A lab's own spreadsheet: a start, an end or a duration, and a label."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from surgest.annotations.formats.elan_text import tier_tables
from surgest.annotations.formats.interface import Format
from surgest.annotations.headers import TimeColumn, is_header, label_columns, missing_roles, owner_columns, time_columns
from surgest.annotations.marks import FrameCount, Marks, columns_as_marks, nothing_in, table_of
from surgest.annotations.source import Source, Unit
from surgest.core.errors import Fault, InputError
from surgest.core.timeline import ORIGINS
from surgest.storage.user_files.sheets import Grid, Sheet, find_headers, header_key, sheet_below

SECONDS = {"s": 1, "ms": 0.001, "min": 60, "mm.ss": 1}
# Two columns of one time may be rounded differently.
AGREEMENT_S = 1.0
# No sheet's gestures are all this short, but Excel's shares of a day are.
TOO_SHORT_S = 0.02


def _has_header_or_is_workbook(source: Source) -> bool:
    # One of ELAN's tiers may be named as a column of labels is.
    return (source.is_workbook or bool(find_headers(source.grids, is_header))) and not tier_tables(source)


def read(source: Source) -> Marks:
    if not (tables := find_headers(source.grids, is_header)):
        raise source.error(missing_columns(source))
    named = len(tables) > 1
    parts = [_marks(source, _sheet(grid, row), grid.worksheet if named else "") for grid, row in tables]
    if len({part.counted for part in parts}) > 1:
        raise source.error("some of its sheets count frames, and others do not")
    faults, notes = [each for part in parts for each in part.faults], [each for part in parts for each in part.notes]
    others = [grid for grid in source.grids if grid.worksheet and all(grid is not read for read, _ in tables)]
    notes += [
        f"{grid.name}: is left out, since it has no header that fits" for grid in others if any(map(any, grid.top()))
    ]
    table = pd.concat([part.table for part in parts], ignore_index=True) if named else parts[0].table
    cells = [part.other_cells for part in parts if part.other_cells is not None]
    marks = Marks(table, faults, notes, parts[0].counted, typed=True, unit_assumed=parts[0].unit_assumed)
    return replace(marks, other_cells=pd.concat(cells) if cells else None)


def missing_columns(source: Source) -> str:
    """Return the part of a message that says which columns keep a file from being read as a spreadsheet."""
    fewest = min(
        (missing_roles(cells) for grid in source.grids for cells in grid.top()[:20]), key=len, default=["anything"]
    )
    return f"no column is named as {' or '.join(fewest)}; a spreadsheet needs a header such as start_s,end_s,label"


def _sheet(grid: Grid, header_row: int) -> Sheet:
    header = grid.top()[header_row - 1]
    return sheet_below(grid, header_row, may_repeat=set(header) - _used_columns(header))


def _used_columns(header: Sequence[str]) -> set[str]:
    times = [each.name for role in ("start", "end", "duration") for each in time_columns(header, role)]
    return {*times, *label_columns(header), *owner_columns(header).values()}


def _marks(source: Source, sheet: Sheet, worksheet: str) -> Marks:
    cells, notes = sheet.cells, list[str]()
    starts, ends, counted = _times(source, sheet, notes)
    names = {role: cells[column] for role, column in owner_columns(list(cells)).items()}
    if "media" in names:
        names.setdefault("case_id", names["media"])
    if (ids := names.get("case_id")) is not None and (ids != "").any():
        sheet.faults += [
            Fault(sheet.name, row, f"{ids.name} is empty; fill it in on every row") for row in ids.index[ids == ""]
        ]
    label, chosen = _label_column(source, sheet)
    if header_key(label) not in ("label", "gesture") and not chosen and len(cells.columns) > 3 + len(names):
        notes.append(f"{sheet.name}: its labels are read from {label!r}; {source.option('track')} names another column")
    columns = {"row": cells.index, "start_s": starts, "end_s": ends, "label": cells[label], **names}
    columns |= {"session": worksheet, "category": label if chosen else "", **_timeline_columns(sheet)}
    table = columns_as_marks(columns, len(cells)) if len(cells) else table_of([nothing_in(worksheet)])
    if counted and time_columns(list(cells), "end"):
        table["end_s"] += _ends_are_included(table, list(names))
    start = time_columns(list(cells), "start")[0]
    bare = not (
        counted
        or source.settings.unit
        or (start.unit and start.name != "start_s")
        or ":" in "".join(cells[start.name].tolist())
    )
    others = _other_cells(cells, label, worksheet)
    return Marks(
        table, sheet.faults, notes, counted, unit_assumed=bare and "confidence" not in cells, other_cells=others
    )


def _other_cells(cells: pd.DataFrame, label: str, worksheet: str) -> pd.DataFrame | None:
    """Return a row for each cell of the columns that have no other use, or None if there are none."""
    used = {label, "", *_used_columns(list(cells))}
    parts = [
        pd.DataFrame({"session": worksheet, "row": cells.index, "column": name, "cell": cells[name].to_numpy()})
        for name in cells
        if name not in used and name.lower() not in ("confidence", "origin")
    ]
    return pd.concat(parts).astype({"session": "str", "cell": "str"}) if parts else None


def _timeline_columns(sheet: Sheet) -> dict[str, pd.Series]:
    """Return a timeline CSV's confidences and origins. Under other headers, or with other values, they are not read."""
    headers, columns = set(map(str.lower, sheet.cells)), dict[str, pd.Series]()
    if not {"start_s", "end_s", "label"} <= headers:
        return columns
    if "confidence" in headers:
        columns["confidence"] = confidences = sheet.numbers(sheet.cells[sheet.column_named("confidence")])
        columns["origin"] = (confidences.notna() & (confidences.max() <= 1)).map({True: "model", False: "person"})
    if "origin" in headers and (stated := sheet.cells[sheet.column_named("origin")]).isin(ORIGINS).all():
        columns["origin"] = stated
    return columns


def _times(source: Source, sheet: Sheet, notes: list[str]) -> tuple[pd.Series, pd.Series, FrameCount | None]:
    starts, ends, durations = (time_columns(list(sheet.cells), role) for role in ("start", "end", "duration"))
    if durations and ends and (ends[0].unit == "frames") != (starts[0].unit == "frames") and starts[0].unit:
        ends = []
    start, until, given = starts[0], (ends or durations)[0], source.settings.unit
    if given == "mm.ss":
        start, until = (each._replace(unit=None) if each.unit in ("s", "min") else each for each in (start, until))
    # One header's unit holds for the other too, as in `Start (ms), End`. A duration's says nothing of the start.
    start_unit = start.unit or given or (until.unit if ends else None) or "s"
    until_unit = until.unit or given or start.unit or "s"
    if (start_unit == "frames") != (until_unit == "frames"):
        raise InputError(f"{sheet.name}: only one of {start.name!r} and {until.name!r} counts frames")
    if source.settings.fps and not (start.unit or until.unit or given):
        notes.append(
            f"{sheet.name}: bare numbers are read as seconds; if they are frames, say so with {source.option('unit')}"
        )
    firsts, seconds = _agreed(sheet, starts, start_unit), _agreed(sheet, ends or durations, until_unit)
    if not ends and 0 < seconds.max() < TOO_SHORT_S:
        raise InputError(f"{sheet.name}: {until.name!r} seems to hold shares of a day; format it as a time")
    return firsts, seconds if ends else firsts + seconds, FrameCount(numbered=True) if start_unit == "frames" else None


def _agreed(sheet: Sheet, columns: list[TimeColumn], unit: Unit) -> pd.Series:
    """Return the times of columns that give one time in several units. Raise an InputError if they differ."""
    values = time_values(sheet, columns[0], unit)
    for other in columns[1:]:
        if (time_values(sheet, other, other.unit or "s") - values).abs().max() > AGREEMENT_S:
            raise InputError(
                f"{sheet.name}: {columns[0].name!r} and {other.name!r} differ; rename the one not to be read"
            )
    return values


def time_values(sheet: Sheet, column: TimeColumn, unit: Unit) -> pd.Series:
    """Return a column's times in seconds, or as frame numbers. A cell that is neither becomes a fault of the sheet."""
    texts = sheet.cells[column.name]
    if unit == "frames":
        values = sheet.numbers(texts).where(lambda numbers: numbers % 1 == 0)
        sheet.add_faults(texts[values.isna()], "is not a frame number")
        return values
    is_clock = texts.str.contains(":")
    if unit == "mm.ss":
        # A spreadsheet shows 1.30 as 1.3, so the cell is read as a number.
        minutes, hundredths = divmod((sheet.seconds(column.name) * 100).round(4), 100)
        sheet.add_faults(texts[~is_clock & (hundredths >= 60)], "is not minutes and seconds")
        return (minutes * 60 + hundredths).mask(is_clock, minutes + hundredths / 100)
    if not is_clock.any():
        return sheet.seconds(column.name) * SECONDS[unit]
    if column.is_clock or is_clock.mean() > 0.5:
        doubtful = texts[texts.str.fullmatch(r"\d+[.,][0-5]\d")]
        sheet.add_faults(doubtful, "may be seconds, or minutes and seconds; write it with a colon")
    return sheet.seconds(column.name) * is_clock.map({True: 1, False: SECONDS[unit]}).astype(float)


def _ends_are_included(table: pd.DataFrame, owners: list[str]) -> bool:
    """Return whether neighbouring frames go 0-24, 25-49 more often than 0-25, 25-50."""
    ordered = table.sort_values("start_s")
    steps = ordered.groupby([*owners, "session"])["start_s"].shift(-1) - ordered["end_s"]
    return bool((steps == 1).sum() + (table["start_s"] == table["end_s"]).sum() > (steps == 0).sum())


def _label_column(source: Source, sheet: Sheet) -> tuple[str, bool]:
    """Return the column of labels, and whether a track's name chose it."""
    columns, tracks = label_columns(list(sheet.cells)), set(map(header_key, source.settings.track))
    if chosen := [column for column in sheet.cells if header_key(column) in tracks]:
        return chosen[0], True
    if len(filled := [column for column in columns if (sheet.cells[column] != "").any()]) > 1:
        raise InputError(
            f"{sheet.name}: its labels could be {' or '.join(map(repr, filled))}; choose with {source.option('track')}"
        )
    return (filled or columns)[0], False


FORMAT = Format("a spreadsheet", {"text": _has_header_or_is_workbook}, read)
