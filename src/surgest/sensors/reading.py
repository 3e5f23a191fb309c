"""Reading a sensor table in blocks, so that memory follows its length in time and not its rate."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pandas as pd

from surgest.core.errors import Fault, InputError
from surgest.core.limits import MAX_CHANNELS, MAX_HOURS, MAX_SENSOR_BYTES
from surgest.core.wording import listed
from surgest.sensors.channels import channel_of, is_time, time_factor
from surgest.sensors.table import SensorTable
from surgest.storage.checksums import read_checksummed, write_checksummed
from surgest.storage.hashing import hash_values
from surgest.storage.user_files.sheets import NOT_KNOWN, clock_seconds, find_headers, grids_of
from surgest.storage.user_files.text import check_size, encoding_of, read_bytes
from surgest.storage.user_files.workbooks import is_workbook

# Raise it when the same file comes to give other readings, since they are cached.
READER_VERSION = 1
SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xls", ".ods")
# A faster table is averaged down to this rate.
KEPT_RATE_HZ = 50
BLOCK_LETTERS, HEAD_BYTES, MAX_LINE_LETTERS = 4_000_000, 200_000, 100_000
MISSING = [spelling for text in NOT_KNOWN for spelling in (text, text.upper(), text.title())] + ["NaN", "-"]


class Readings(NamedTuple):
    """A table as its file has it: on the file's clock, and with its headers for channels."""

    table: SensorTable
    # The first row of the file that went into each of the table's rows.
    rows: np.ndarray
    notes: list[str]


def is_sensor_table(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_sensors(path: Path) -> Readings:
    try:
        return _reduced(path, _blocks(path))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read ({getattr(error, 'strerror', None) or error})") from error


def cached_readings(path: Path, cache: Path) -> Readings:
    """Return a file's readings, which are parsed only if the file is new or has changed."""
    if not path.is_file():
        return read_sensors(path)
    status = path.stat()
    # The change time also catches a replacement whose size and modification time were preserved.
    identity = str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    entry = cache / hash_values(identity, READER_VERSION)
    if content := read_checksummed(entry):
        stored = np.load(io.BytesIO(content), allow_pickle=False)
        table = SensorTable(stored["times_s"], stored["values"], tuple(stored["channels"].tolist()))
        return Readings(table, stored["rows"], stored["notes"].tolist())
    table, rows, notes = readings = read_sensors(path)
    arrays = io.BytesIO()
    np.savez(arrays, times_s=table.times_s, values=table.values, channels=table.channels, rows=rows, notes=notes)
    write_checksummed(entry, arrays.getvalue())
    return readings


def _reduced(path: Path, blocks: Iterator[pd.DataFrame]) -> Readings:
    parts, clock, channels, texts = [], None, list[str](), list[str]()
    for block in (each for whole in blocks if len(each := whole.dropna(how="all"))):
        if clock is None:
            clock = _Clock(path, next(filter(is_time, block)))
            others = [name for name in block if name and name != clock.header]
            texts = [name for name in others if 2 * _numbers(block[name]).count() < block[name].count()]
            channels = [name for name in others if name not in texts]
        times_s, values = clock.seconds(block[clock.header]), _checked_numbers(path, block[channels])
        by_bin = np.floor(times_s * KEPT_RATE_HZ + 1e-6)
        means = pd.DataFrame(np.c_[times_s, values]).groupby(by_bin).mean().to_numpy()
        rows = block.index.to_series().groupby(by_bin).first().to_numpy()
        parts.append((means[:, 0].copy(), means[:, 1:].astype(np.float32), rows))
    if not parts or not channels or clock is None:
        raise InputError(f"{path}: holds no readings; it needs a time and at least one column of numbers")
    times_s, values, rows = map(np.concatenate, zip(*parts, strict=True))
    # Two blocks may end and start at one instant.
    kept = (np.diff(times_s, prepend=-np.inf) > 0) & ~np.isnan(values).all(axis=1)
    if kept.sum() < 2:
        raise InputError(f"{path}: needs readings at two different times at least")
    table = SensorTable(times_s[kept], values[kept], tuple(channels))
    if table.step_s >= 1 and not clock.is_stated:
        raise InputError(
            f"{path}: its rows are {table.step_s:g} apart in {clock.header!r}, which states no unit; "
            "call that column time_s or time_ms"
        )
    notes = [f"{path}: these columns hold text, and are not read: {listed(texts)}"] if texts else []
    return Readings(table, rows[kept], notes + clock.notes)


class _Clock:
    """The reader of each block's time column, which checks that the seconds go on from the block before."""

    def __init__(self, path: Path, header: str) -> None:
        self._path, self.header, self.notes = path, header, list[str]()
        self.is_stated, self._factor = time_factor(header) is not None, time_factor(header) or 1.0
        self._zero_s: float | None = None
        self._latest_s = -np.inf

    def seconds(self, cells: pd.Series) -> np.ndarray:
        times_s = self._parsed(cells)
        _refuse(self._path, cells, np.isnan(times_s), "is not a time")
        if self._zero_s is None:
            self._zero_s = times_s[0] if times_s[0] > MAX_HOURS * 3600 else 0.0
            if self._zero_s:
                self.notes.append(f"{self._path}: its times are a clock's, so they count from its first row")
        times_s = times_s - self._zero_s
        steps_s, self._latest_s = np.diff(times_s, prepend=self._latest_s), times_s[-1]
        hint = "" if self.is_stated else "; if these are milliseconds, call the column time_ms"
        _refuse(self._path, cells, abs(times_s) > MAX_HOURS * 3600, f"is beyond the limit of {MAX_HOURS} hours{hint}")
        _refuse(self._path, cells, steps_s < 0, "is earlier than in the row before, so time runs backwards")
        return times_s

    def _parsed(self, cells: pd.Series) -> np.ndarray:
        if cells.dtype.kind in "if" or ":" not in str(cells.iloc[0]):
            return _numbers(cells).to_numpy() * self._factor
        self.is_stated, texts = True, cells.astype("str").fillna("")
        if not np.isnan(clock_seconds(texts.iloc[0])):
            return texts.map(clock_seconds).to_numpy(float)
        dates = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
        return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()


def _numbers(cells: pd.Series) -> pd.Series:
    """Return the cells as numbers, with NaN for any that is no finite number."""
    if cells.dtype.kind not in "ifb":
        cells = pd.to_numeric(cells.astype("str").str.replace(",", "."), errors="coerce")
    return cells.astype(float).where(np.isfinite)


def _checked_numbers(path: Path, block: pd.DataFrame) -> np.ndarray:
    for name in block.select_dtypes(exclude="number"):
        numbers = _numbers(block[name])
        _refuse(path, block[name], (numbers.isna() & block[name].notna()).to_numpy(), "is no number")
        block[name] = numbers
    values = block.to_numpy(float)
    return np.where(abs(values) < np.finfo(np.float32).max, values, np.nan)


def _refuse(path: Path, cells: pd.Series, wrong: np.ndarray, cause: str) -> None:
    if wrong.any():
        row, cell = cells.index[wrong.argmax()], cells.iloc[wrong.argmax()]
        raise InputError(str(Fault(str(path), row, f"{cells.name} {'' if pd.isna(cell) else str(cell)!r} {cause}")))


def _blocks(path: Path) -> Iterator[pd.DataFrame]:
    """Yield the file's cells in blocks, under its headers and indexed by its rows."""
    open_bytes = gzip.open if path.suffix.lower() == ".gz" else open
    with open_bytes(path, "rb") as file:
        head = file.read(HEAD_BYTES)
        grids = grids_of(read_bytes(path) if is_workbook(head) else head, str(path))
        if not (
            candidates := find_headers(grids, lambda cells: any(map(is_time, cells)) and sum(map(bool, cells)) > 1)
        ):
            raise InputError(f"{path}: no row is a header with a time, such as time_s, and the channels' names")
        grid, header_row = candidates[0]
        headers = _checked_headers(path, header_row, grid.top()[header_row - 1])
        if not grid.delimiter:
            cells = pd.DataFrame(list(grid.rows()), dtype="str").iloc[header_row:, : len(headers)]
            yield cells.mask(cells.isin(MISSING)).set_axis(headers, axis="columns").set_axis(cells.index + 1)
            return
        file.seek(0)
        text = io.TextIOWrapper(file, encoding_of(head[: head.rfind(b"\n") // 2 * 2 + 2]), errors="replace")
        for _ in range(header_row):
            text.readline(MAX_LINE_LETTERS)
        yield from _text_blocks(path, text, headers, grid.delimiter, header_row + 1)


def _text_blocks(path: Path, text: IO[str], headers: list[str], delimiter: str, row: int) -> Iterator[pd.DataFrame]:
    size = 0
    while block := text.read(BLOCK_LETTERS):
        if len(rest := text.readline(MAX_LINE_LETTERS)) == MAX_LINE_LETTERS:
            raise InputError(f"{path}: has a row of more than {MAX_LINE_LETTERS:,} letters, which is the limit")
        check_size(path, size := size + len(block), MAX_SENSOR_BYTES)
        # The first line has one cell more than the header, so that a row which spills into that cell shows.
        lines = io.StringIO(delimiter.join(map(str, range(len(headers) + 1))) + "\n\n" + block + rest)
        decimal = "," if delimiter != "," and re.search(r"\d,\d", block) else "."
        options = {"na_values": MISSING, "skip_blank_lines": False, "skipinitialspace": True, "low_memory": False}
        try:
            cells = pd.read_csv(lines, sep=delimiter, decimal=decimal, **options)[1:]
        except pd.errors.ParserError as error:
            line = re.search(r"line (\d+)", str(error))
            cause = "has more cells than the header" if line else "a quote in or after it is not closed"
            raise InputError(str(Fault(str(path), row + int(line[1]) - 3 if line else row, cause))) from error
        cells.index, row = pd.RangeIndex(row, row + len(cells)), row + len(cells)
        if (spilt := cells.iloc[:, -1].notna()).any():
            raise InputError(str(Fault(str(path), spilt.idxmax(), "has more cells than the header")))
        yield cells.iloc[:, :-1].set_axis(headers, axis="columns")


def _checked_headers(path: Path, row: int, headers: list[str]) -> list[str]:
    names = pd.Series([channel_of(header).name for header in headers if header])
    if len(names) > MAX_CHANNELS + 1:
        raise InputError(f"{path}: has more than {MAX_CHANNELS} channels, which is the limit")
    if names.duplicated().any():
        raise InputError(f"{path}, row {row}: the channel {names[names.duplicated()].iloc[0]!r} appears twice")
    return headers
