"""The cells of an .xls or .ods workbook as text. Their reader gives values, and not how a cell shows them."""

import datetime
from collections.abc import Iterator
from typing import Any

from surgest.core.errors import InputError
from surgest.core.limits import MAX_DOCUMENT_BYTES, MAX_WORKBOOK_CELLS
from surgest.storage.workbook_process import visible_sheets

ODS_CONTENT = "content.xml"
# No reader of times takes this, so the cell's fault says it. A column that nobody reads does no harm.
DOUBTFUL = " (hours and minutes, or minutes and seconds? Save the sheet as CSV, with the times as you mean them)"


def worksheets(content: bytes, unpacked_size: int, name: str) -> Iterator[tuple[str, list[list[Any]]]]:
    """Each visible one's rows. A time is a timedelta, or text if it may have been typed as minutes and seconds."""
    if (sheets := visible_sheets(content, unpacked_size, MAX_WORKBOOK_CELLS, MAX_DOCUMENT_BYTES)) is None:
        raise InputError(
            f"{name}: spans more cells or text than a workbook of its size may, which is the limit; delete any cells "
            "far from the table, or save it as CSV"
        )
    for title, cells in sheets:
        rows = [list(map(time_as_span, row)) for row in cells]
        spans = [cell for row in rows for cell in row if isinstance(cell, datetime.timedelta)]
        if not any(span.total_seconds() % 60 for span in spans):
            rows = [list(map(_doubted, row)) for row in rows]
        yield title, rows


def time_as_span(value: Any) -> Any:
    if isinstance(value, datetime.time):
        return datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    return value


def _doubted(value: Any) -> Any:
    if isinstance(value, datetime.timedelta) and value:
        hours, minutes = divmod(int(value.total_seconds()) // 60, 60)
        return f"{hours}:{minutes:02d}{DOUBTFUL}"
    return value
