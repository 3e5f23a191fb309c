"""The cells of a workbook as text, as the spreadsheet shows them."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

from surgest.core.errors import InputError
from surgest.core.limits import MAX_DOCUMENT_BYTES, MAX_WORKBOOK_CELLS
from surgest.storage.user_files.text import ZIP, check_cells, check_size
from surgest.storage.user_files.workbook_process import visible_sheets

OLD_EXCEL = b"\xd0\xcf\x11\xe0"
ODS_CONTENT = "content.xml"
# No reader of times takes this, so the cell's fault says it. A column that nobody reads does no harm.
DOUBTFUL = " (hours and minutes, or minutes and seconds? Save the sheet as CSV, with the times as you mean them)"


def is_workbook(content: bytes) -> bool:
    return content.startswith((ZIP, OLD_EXCEL))


def read_workbook(content: bytes, name: str) -> dict[str, list[list[str]]]:
    """Return the rows of each visible worksheet. A formula gives the value that was saved with it."""
    from openpyxl import load_workbook

    try:
        if content.startswith(OLD_EXCEL):
            check_size(name, size := len(content), MAX_DOCUMENT_BYTES)
        else:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                size = sum(each.file_size for each in archive.infolist())
            check_size(f"{name}, unpacked", size, MAX_DOCUMENT_BYTES)
        if not is_xlsx(content):
            sheets = _xls_or_ods_worksheets(content, size, name)
            return {title: [[_shown(cell, "s") for cell in row] for row in rows] for title, rows in sheets}
        # openpyxl gives a cell's format too, by which 1:30 is told from 1:30:00, and 007 from 7.
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # It warns of styles that it skips.
            book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            return dict(_xlsx_worksheets(book, name))
    except (InputError, KeyboardInterrupt):
        raise
    # A damaged part raises whatever the code that reads it runs into, and Rust's panic is no Exception.
    except BaseException as error:
        raise InputError(
            f"{name}: not readable as a workbook ({error.__cause__ or error}); "
            "take off any password, and save it as .xlsx or CSV"
        ) from error


def is_xlsx(content: bytes) -> bool:
    """Return whether a workbook is .xlsx, and not .xls or .ods."""
    return content.startswith(ZIP) and ODS_CONTENT not in zipfile.ZipFile(io.BytesIO(content)).namelist()


def _xlsx_worksheets(book: Any, name: str) -> Iterator[tuple[str, list[list[str]]]]:
    n_rows = n_cells = n_letters = 0
    for sheet in (each for each in book.worksheets if each.sheet_state == "visible"):
        # Programs state a wrong extent, and the rows beyond it would be lost.
        sheet.reset_dimensions()
        rows = []
        for cells in sheet.iter_rows():
            n_rows, n_cells = n_rows + 1, n_cells + len(cells)
            check_cells(n_rows, n_cells, name)
            # One long text is stored once, however many cells show it.
            n_letters += sum(len(cell.value) for cell in cells if isinstance(cell.value, str))
            check_size(f"{name}, unpacked", n_letters, MAX_DOCUMENT_BYTES)
            rows.append([(cell.value, cell.number_format) if cell.value is not None else None for cell in cells])
        # Where a format hides seconds that are there, the column holds true times.
        exact = {place for cells in rows for place, cell in enumerate(cells) if cell and _hides_seconds(*cell)}
        yield (
            sheet.title,
            [
                [
                    _shown(cell[0], cell[1] + "s" * (place in exact and isinstance(cell[0], datetime.time)))
                    if cell
                    else ""
                    for place, cell in enumerate(cells)
                ]
                for cells in rows
            ],
        )


def _hides_seconds(value: Any, number_format: str) -> bool:
    return isinstance(value, datetime.time) and bool(value.second) and "s" not in number_format.lower()


def _shown(value: Any, number_format: str) -> str:
    value = _time_as_span(value)
    if isinstance(value, datetime.timedelta) and value >= datetime.timedelta(0):
        minutes, seconds = divmod(value.total_seconds(), 60)
        hours, minutes = divmod(int(minutes), 60)
        # Typed as 1:30, it is stored as an hour and a half; and from 24:00 on, it is also shown with seconds.
        typed_with_one_colon = not seconds and ("s" not in number_format.lower() or hours >= 24)
        return f"{hours}:{minutes:02d}" + ("" if typed_with_one_colon else f":{seconds:09.6f}")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and re.fullmatch("0{2,20}", number_format):
        return str(value).zfill(len(number_format))
    return str(value).strip()


def _xls_or_ods_worksheets(content: bytes, unpacked_size: int, name: str) -> Iterator[tuple[str, list[list[Any]]]]:
    """Yield each visible worksheet's name and rows, from a reader that gives values and not how a cell shows them.

    A time is a timedelta, or text if it may have been typed as minutes and seconds.
    """
    if (sheets := visible_sheets(content, unpacked_size, MAX_WORKBOOK_CELLS, MAX_DOCUMENT_BYTES)) is None:
        raise InputError(
            f"{name}: spans more cells or text than a workbook of its size may, which is the limit; delete any cells "
            "far from the table, or save it as CSV"
        )
    for title, cells in sheets:
        rows = [list(map(_time_as_span, row)) for row in cells]
        spans = [cell for row in rows for cell in row if isinstance(cell, datetime.timedelta)]
        if not any(span.total_seconds() % 60 for span in spans):
            rows = [list(map(_doubted, row)) for row in rows]
        yield title, rows


def _time_as_span(value: Any) -> Any:
    if isinstance(value, datetime.time):
        return datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    return value


def _doubted(value: Any) -> Any:
    if isinstance(value, datetime.timedelta) and value:
        hours, minutes = divmod(int(value.total_seconds()) // 60, 60)
        return f"{hours}:{minutes:02d}{DOUBTFUL}"
    return value
