"""Taking rows out of a user's table, and leaving the rest as it is."""

import csv
import io
from collections.abc import Collection
from pathlib import Path

from surgest.core.errors import InputError
from surgest.storage.files import atomic_write
from surgest.storage.user_files.sheets import Grid
from surgest.storage.user_files.text import read_text
from surgest.storage.user_files.workbooks import is_xlsx


def without_rows(path: Path, grid: Grid, rows: Collection[int]) -> bytes:
    """Return a table's content without these rows, which count from 1, as a spreadsheet shows them."""
    if not grid.delimiter:
        return _workbook_without(path, rows)
    lines, kept, start = list(io.StringIO(read_text(path), newline="")), [], 0
    reader = csv.reader(lines, delimiter=grid.delimiter, skipinitialspace=True)
    for row, _ in enumerate(reader, start=1):
        kept += [] if row in rows else lines[start : reader.line_num]
        start = reader.line_num
    text = "".join(kept)
    # Without the mark, Excel would take UTF-8 for a Windows code page.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def replace_content(path: Path, content: bytes) -> None:
    with atomic_write(path.resolve()) as partial:
        partial.write_bytes(content)


def _workbook_without(path: Path, rows: Collection[int]) -> bytes:
    from openpyxl import load_workbook

    if not is_xlsx(stored := path.read_bytes()):
        raise InputError(f"{path}: an .xls or .ods workbook cannot be edited; save it as .xlsx or CSV first")
    book, content = load_workbook(io.BytesIO(stored)), io.BytesIO()
    if len(book.worksheets) > 1 or any(cell.data_type == "f" for cells in book.worksheets[0].rows for cell in cells):
        raise InputError(f"{path}: has formulas or several sheets, which cannot be edited safely; save it as CSV first")
    for row in sorted(rows, reverse=True):
        book.worksheets[0].delete_rows(row)
    book.save(content)
    return content.getvalue()
