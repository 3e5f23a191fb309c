"""CSV files as people and spreadsheets save them. Every cell is read as text, and stays text when written."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from surgest.errors import Fault, InputError
from surgest.names import folded

DELIMITERS = ",;\t|"
MAX_TITLE_ROWS = 20
CHUNK_ROWS = 10_000
# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
FORMULA_START = r"'*[=+\-@\t\r]"
CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d+)?)")


@dataclass
class Sheet:
    """A table's cells, indexed by the row that a spreadsheet shows, and the faults found in reading them."""

    name: str
    cells: pd.DataFrame
    delimiter: str
    faults: list[Fault] = field(default_factory=list)

    def column_named(self, name: str) -> str | None:
        return next((column for column in self.cells if _header_key(column) == _header_key(name)), None)

    def add_faults(self, texts: pd.Series, cause: str) -> None:
        self.faults += [Fault(self.name, row, f"{texts.name} {text!r} {cause}") for row, text in texts.items()]

    def numbers(self, texts: pd.Series) -> pd.Series:
        """Cells as numbers, with a decimal point or comma; NaN for any that is no finite number."""
        doubtful = texts.str.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
        if doubtful.any():
            self.add_faults(
                texts[doubtful & ~texts.str.contains(self._decimal_mark, regex=False)],
                "may hold a decimal mark or a thousands separator: use one decimal mark and no separators",
            )
        values = pd.to_numeric(texts.str.replace(",", ".", n=1), errors="coerce").astype(float)
        return values.where(np.isfinite(values))

    def seconds(self, column: str) -> pd.Series:
        """A column of seconds, `mm:ss` or `hh:mm:ss.fff`. Any other cell is a fault, and NaN."""
        texts = self.cells[column]
        values = self.numbers(texts)
        values[values.isna()] = texts[values.isna()].map(clock_seconds).astype(float)
        self.add_faults(texts[values.isna()], "is not a time; use seconds, mm:ss or hh:mm:ss")
        return values

    @cached_property
    def _decimal_mark(self) -> str:
        def shown(mark: str) -> bool:
            pattern = rf"[+-]?(?:0[{mark}]\d+|\d{{4,}}[{mark}]\d+|\d+[{mark}](?:\d{{1,2}}|\d{{4,}}))"
            return any(texts.str.fullmatch(pattern).any() for _, texts in self.cells.items())

        return "," if shown(",") or (self.delimiter == ";" and not shown(".")) else "."


def clock_seconds(text: str) -> float:
    """`mm:ss` or `hh:mm:ss.fff` in seconds; NaN for anything else."""
    match = CLOCK.fullmatch(text)
    if match is None:
        return np.nan
    hours, minutes, seconds = match.groups("0")
    return int(hours) * 3600 + int(minutes) * 60 + float(seconds.replace(",", "."))


def read_text(path: Path) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_sheet(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Sheet:
    """Read the table whose header has the required columns. Columns named here get exactly these spellings."""
    name = str(path)
    text = read_text(path)
    delimiter, header_row, header = _find_header(text, required, name)
    spelling = {_header_key(column): column for column in (*required, *optional)}
    columns = [spelling.get(_header_key(cell), re.sub(f"^'(?={FORMULA_START})", "", cell)) for cell in header]
    if repeated := sorted({column for column in columns if column and columns.count(column) > 1}):
        raise InputError(f"{name}, row {header_row}: the column {repeated[0]!r} appears twice")

    faults = []

    def data_rows() -> Iterator[list[int | str]]:
        for row, cells in islice(_records(text, delimiter, name), header_row, None):
            if any(cells[len(columns) :]):
                cause = f"has more cells than the header; put quotes around a value that holds {delimiter!r}"
                faults.append(Fault(name, row, cause))
            elif any(cells):
                yield [row, *cells[: len(columns)], *[""] * (len(columns) - len(cells))]

    # In chunks, since Python's strings take several times the memory of pandas's.
    rows = data_rows()
    chunks: list[pd.DataFrame] = []
    while (chunk := list(islice(rows, CHUNK_ROWS))) or not chunks:
        chunks.append(pd.DataFrame(chunk, columns=range(len(columns) + 1)).set_index(0).astype("str"))
    cells = pd.concat(chunks).set_axis(columns, axis="columns").rename_axis("row")
    cells = cells.drop(columns="", errors="ignore")
    for column in cells:
        cells[column] = cells[column].str.replace(f"^'({FORMULA_START})", r"\1", regex=True)
    return Sheet(name, cells, delimiter, faults)


def to_csv(table: pd.DataFrame, decimals: int | None = None) -> str:
    """A table as CSV in which no text can run as a formula. `read_sheet` gives the same text back."""

    def inert(texts: pd.Series | pd.Index) -> pd.Series | pd.Index:
        return texts.str.replace(f"^({FORMULA_START})", r"'\1", regex=True)

    safe = table.copy() if decimals is None else table.round(decimals)
    for column in safe.select_dtypes(["str", "object"]):
        safe[column] = inert(safe[column].astype("str"))
    return safe.set_axis(inert(safe.columns), axis="columns").to_csv(index=False, lineterminator="\n")


def _header_key(name: str) -> str:
    return re.sub(r"[ _()-]", "", folded(name))


def _records(text: str, delimiter: str, name: str) -> Iterator[tuple[int, list[str]]]:
    row = 0
    try:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        for row, cells in enumerate(reader, start=1):
            yield row, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise InputError(f"{name}, row {row + 1}: not readable as CSV ({error})") from error


def _find_header(text: str, required: Sequence[str], name: str) -> tuple[str, int, list[str]]:
    fewest_missing = list(required)
    for delimiter in DELIMITERS:
        for row, cells in islice(_records(text[:1_000_000], delimiter, name), MAX_TITLE_ROWS + 1):
            present = {_header_key(cell) for cell in cells}
            missing = [column for column in required if _header_key(column) not in present]
            if not missing:
                return delimiter, row, cells
            fewest_missing = min(fewest_missing, missing, key=len)
    raise InputError(
        f"{name}: no column named {', '.join(fewest_missing)}; "
        f"it must be a CSV file with a header that has {', '.join(required)}"
    )
