"""Text tables that a program wrote, which Arrow reads many times as fast as a table that people have edited."""

import io
import re
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
from pyarrow import compute, csv

from surgest.storage.user_files.sheets import Sheet, holds_a_row
from surgest.storage.user_files.text import check_cells

BLOCK_BYTES = 2**26
# An apostrophe that guards a formula, and a space before a quote, are for the lenient reader.
LENIENT_MARKS = (re.compile(rb"'[=+\-@\t\r]"), re.compile(rb' "(?<=[,;\t|] ")'))


def regular_sheet(text: bytes, name: str, delimiter: str, columns: Sequence[str]) -> Sheet | None:
    """Return the cells of UTF-8 text whose first row is its header, under these names, just as `sheet_below` would.

    It returns None if a row is not as wide as the header, lacks its first cell, or may have an unclosed quote.
    """
    if not all(columns) or len(set(columns)) < len(columns) or any(mark.search(text) for mark in LENIENT_MARKS):
        return None
    try:
        table = csv.read_csv(
            io.BytesIO(text),
            csv.ReadOptions(column_names=columns, block_size=BLOCK_BYTES),
            csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.large_string())),
        )[1:]
    except pa.ArrowInvalid:
        return None
    check_cells(len(table), len(table) * len(columns), name)
    if text.rstrip().count(b"\n") != len(table):
        broken = (each.filter(compute.match_substring(each, "\n")).to_pylist() for each in table.columns)
        if any(holds_a_row(cell, delimiter, len(columns)) for cells in broken for cell in cells):
            return None
    cells = {each: pd.array(compute.utf8_trim_whitespace(table[each]).combine_chunks(), "str") for each in columns}
    if (cells[columns[0]] == "").any():
        return None
    return Sheet(name, pd.DataFrame(cells, pd.RangeIndex(2, len(table) + 2, name="row"), copy=False), delimiter)
