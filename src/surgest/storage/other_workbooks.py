"""The cells of an .xls or .ods workbook as text. Their reader gives values, and not how a cell shows them."""

import datetime
import io
import zipfile
from collections.abc import Iterator
from typing import Any

from surgest.storage.text import as_text, check_cells, parse_xml

ODS_CONTENT = "content.xml"
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
# No reader of times takes this, so the cell's fault says it. A column that nobody reads does no harm.
DOUBTFUL = " (hours and minutes, or minutes and seconds? Save the sheet as CSV, with the times as you mean them)"


def worksheets(content: bytes, name: str) -> Iterator[tuple[str, list[list[Any]]]]:
    """Each visible one's rows. A time is a timedelta, or text if it may have been typed as minutes and seconds."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    if zipfile.is_zipfile(io.BytesIO(content)):
        _check_extent(zipfile.ZipFile(io.BytesIO(content)).read(ODS_CONTENT), name)
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    for sheet in book.sheets_metadata:
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet:
            rows = [list(map(time_as_span, row)) for row in book.get_sheet_by_name(sheet.name).to_python(False)]
            spans = [cell for row in rows for cell in row if isinstance(cell, datetime.timedelta)]
            if not any(span.total_seconds() % 60 for span in spans):
                rows = [list(map(_doubted, row)) for row in rows]
            yield sheet.name, rows


def time_as_span(value: Any) -> Any:
    if isinstance(value, datetime.time):
        return datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    return value


def _doubted(value: Any) -> Any:
    if isinstance(value, datetime.timedelta) and value:
        hours, minutes = divmod(int(value.total_seconds()) // 60, 60)
        return f"{hours}:{minutes:02d}{DOUBTFUL}"
    return value


def _check_extent(xml: bytes, name: str) -> None:
    """A few bytes can repeat a cell a billion times. Only empty ones at the ends are free."""
    n_rows = n_cells = 0
    for table in parse_xml(as_text(xml), name).iter(f"{TABLE}table"):
        row_count = height = width = 0
        for row in table.iter(f"{TABLE}table-row"):
            row_count, column_count = row_count + int(row.get(f"{TABLE}number-rows-repeated", 1)), 0
            for cell in row:
                column_count += int(cell.get(f"{TABLE}number-columns-repeated", 1))
                if len(cell) or any("value" in key or "formula" in key for key in cell.attrib):
                    height, width = row_count, max(width, column_count)
        n_rows, n_cells = n_rows + height, n_cells + height * width
    check_cells(n_rows, n_cells, name)
