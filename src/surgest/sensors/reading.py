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

from surgest.core.columns import drafted
from surgest.core.errors import Fault, InputError
from surgest.core.limits import MAX_CHANNELS, MAX_HOURS, MAX_SENSOR_BYTES
from surgest.core.wording import listed
from surgest.sensors.channels import SECONDS, channel_of, positions, time_factor
from surgest.sensors.layout import Columns, Layout, is_time_column, ndi_headers, numbers_in
from surgest.sensors.settings import TIME_OF_DAY
from surgest.sensors.table import SensorTable
from surgest.storage.checksums import read_checksummed, write_checksummed
from surgest.storage.hashing import hash_values
from surgest.storage.user_files.sheets import NOT_KNOWN, clock_seconds, find_headers, grids_of
from surgest.storage.user_files.text import check_size, encoding_of, read_bytes
from surgest.storage.user_files.workbooks import is_workbook

# Raise it when the same file comes to give other readings, since they are cached.
READER_VERSION = 2
SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xls", ".ods")
# A faster table is averaged down to this rate.
KEPT_RATE_HZ = 50
BLOCK_LETTERS, HEAD_BYTES, MAX_LINE_LETTERS = 4_000_000, 200_000, 100_000
MISSING = [spelling for text in NOT_KNOWN for spelling in (text, text.upper(), text.title())] + ["NaN", "-"]
# No reading is this large. NDI's trackers write -3.697314E28 for a tool that is not seen.
MAX_READING = 1e28
# A position is a code for a lost tool if the step to it is so many times longer than nearly all others.
LOST_STEP_RATIO = 3
DAY_S = 24 * 3600
# An `hh:mm:ss` that starts before the first of these is time elapsed, and after the second the time of day.
LATEST_ELAPSED_S, EARLIEST_OF_DAY_S = 600, 6 * 3600


class Readings(NamedTuple):
    """A table as its file has it: on the file's clock, and with its headers for channels."""

    table: SensorTable
    # The first row of the file that went into each of the table's rows.
    rows: np.ndarray
    notes: list[str]
    # What each column was taken for.
    roles: str


def is_sensor_table(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_sensors(path: Path, columns: Columns | None = None) -> Readings:
    try:
        return _reduced(path, _blocks(path, columns or {}), columns or {})
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read ({getattr(error, 'strerror', None) or error})") from error


def cached_readings(path: Path, cache: Path, columns: Columns) -> Readings:
    """Return a file's readings, which are parsed only if the file is new or has changed."""
    if not path.is_file():
        return read_sensors(path, columns)
    status = path.stat()
    # The change time also catches a replacement whose size and modification time were preserved.
    identity = str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    entry = cache / hash_values(identity, READER_VERSION, repr(columns))
    if content := read_checksummed(entry):
        stored = np.load(io.BytesIO(content), allow_pickle=False)
        table = SensorTable(stored["times_s"], stored["values"], tuple(stored["channels"].tolist()))
        return Readings(table, stored["rows"], stored["notes"].tolist(), str(stored["roles"]))
    table, rows, notes, roles = readings = read_sensors(path, columns)
    arrays = io.BytesIO()
    np.savez(
        arrays, times_s=table.times_s, values=table.values, channels=table.channels, rows=rows, notes=notes, roles=roles
    )
    write_checksummed(entry, arrays.getvalue())
    return readings


def _reduced(path: Path, blocks: Iterator[pd.DataFrame], columns: Columns) -> Readings:
    parts, layout = [], None
    for block in (each for whole in blocks if len(each := whole.dropna(how="all"))):
        if layout is None:
            layout = Layout(path, block, columns)
            clock = _Clock(path, layout.time, layout.time_unit)
        times_s, cells = clock.seconds(block[layout.time]), layout.without_missing(block)
        numbers = layout.by_instrument(block, pd.DataFrame(_checked_numbers(path, cells), cells.index, cells.columns))
        by_bin = np.floor(times_s * KEPT_RATE_HZ + 1e-6)
        rows = block.index.to_series().groupby(by_bin).first().to_numpy()
        parts.append((pd.Series(times_s).groupby(by_bin).mean().to_numpy(), rows, _means(numbers, by_bin)))
    if layout is None or not layout.channels:
        raise InputError(f"{path}: holds no readings; it needs a time and at least one column of numbers")
    times_s, rows = (np.concatenate([part[place] for part in parts]) for place in (0, 1))
    means = pd.concat([part[2] for part in parts])
    values, notes = means.to_numpy(np.float32, copy=True), clock.notes
    for name, axes in _positions_in(means).items():
        if (lost := _is_lost(values[:, axes])).any():
            code, values[np.flatnonzero(lost)[:, None], axes] = values[lost.argmax(), axes[0]], np.nan
            notes.append(
                f"{path}, from row {rows[lost.argmax()]}: {name} jumps to {code:g} in x, y and z at once, as a lost "
                "tool does; such positions are taken to be missing"
            )
    # Two blocks may end and start at one instant.
    kept = (np.diff(times_s, prepend=-np.inf) > 0) & ~np.isnan(values).all(axis=1)
    if kept.sum() < 2:
        raise InputError(f"{path}: needs readings at two different times at least")
    table = SensorTable(times_s[kept], values[kept], tuple(means))
    if table.step_s >= 1 and not clock.is_stated:
        raise InputError(
            f"{path}: its rows are {table.step_s:g} apart in {layout.time!r}, which states no unit; "
            f"call that column time_s or time_ms, or describe it. {clock.draft('ms')}"
        )
    texts = [f"{path}: these columns hold text, and are not read: {listed(layout.texts)}"] if layout.texts else []
    return Readings(table, rows[kept], texts + notes, layout.roles)


def _positions_in(values: pd.DataFrame) -> dict[str, list[int]]:
    return positions([channel_of(header).name for header in values])


def _means(values: pd.DataFrame, by_bin: np.ndarray) -> pd.DataFrame:
    """Return each bin's means. What may be the code of a lost tool is never averaged with its true positions."""
    for axes in _positions_in(values).values():
        spans = np.ptp(values.iloc[:, axes].to_numpy(), axis=1)
        if (spans == 0).any():
            values.iloc[(spans == 0) & np.isin(by_bin, by_bin[spans > 0]), axes] = np.nan
    return values.groupby(by_bin).mean().astype(np.float32)


def _is_lost(places: np.ndarray) -> np.ndarray:
    """Return which positions (n, 3) are one fixed value in all three coordinates, to or from which the tool jumps."""
    is_level, known = np.ptp(places, axis=1) == 0, np.flatnonzero(~np.isnan(places).any(axis=1))
    steps, level = np.linalg.norm(np.diff(places[known].astype(float), axis=0), axis=1), is_level[known]
    if not level.any() or not len(usual := steps[~level[1:] & ~level[:-1]]):
        return np.zeros(len(places), bool)
    jumps = np.flatnonzero((level[1:] != level[:-1]) & (steps > LOST_STEP_RATIO * np.quantile(usual, 0.99)))
    return is_level & np.isin(places[:, 0], places[known[jumps + level[jumps + 1]], 0])


class _Clock:
    """The reader of each block's time column, which checks that the seconds go on from the block before."""

    def __init__(self, path: Path, header: str, unit: str | None) -> None:
        self._path, self._header, self._unit, self.notes = path, header, unit, list[str]()
        factor = SECONDS.get(unit or "") or time_factor(header)
        self.is_stated, self._factor = bool(factor or unit), factor or 1.0
        self._zero_s: float | None = None
        self._latest_s = -np.inf

    def draft(self, unit: str) -> str:
        return drafted("sensors", {self._header: f"{{role: time, unit: {unit}}}"})

    def seconds(self, cells: pd.Series) -> np.ndarray:
        times_s = self._parsed(cells)
        _refuse(self._path, cells, np.isnan(times_s), "is not a time")
        if self._zero_s is None:
            self._zero_s = times_s[0] if times_s[0] > MAX_HOURS * 3600 or self._unit == TIME_OF_DAY else 0.0
            if self._zero_s:
                self.notes.append(f"{self._path}: its times are a clock's, so they count from its first row")
        times_s = times_s - self._zero_s
        if self._unit == TIME_OF_DAY:
            # The clock starts again at midnight.
            times_s = np.unwrap(np.r_[max(self._latest_s, 0), times_s], period=DAY_S)[1:]
        steps_s, self._latest_s = np.diff(times_s, prepend=self._latest_s), times_s[-1]
        # The size of a time since 1970 suggests its unit.
        likely = "ns" if self._zero_s > 1e17 else "us" if self._zero_s > 1e14 else "ms"
        hint = "" if self.is_stated else f", or is not in seconds. {self.draft(likely)}"
        _refuse(self._path, cells, abs(times_s) > MAX_HOURS * 3600, f"is beyond the limit of {MAX_HOURS} hours{hint}")
        _refuse(self._path, cells, steps_s < 0, "is earlier than in the row before, so time runs backwards")
        return times_s

    def _parsed(self, cells: pd.Series) -> np.ndarray:
        if cells.dtype.kind in "if" or ":" not in str(cells.iloc[0]):
            return numbers_in(cells).to_numpy() * self._factor
        self.is_stated, texts = True, cells.astype("str").fillna("")
        if np.isnan(first_s := clock_seconds(texts.iloc[0])):
            dates = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
            return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
        if self._zero_s is None and not self._unit and texts.iloc[0].count(":") == 2 and first_s > LATEST_ELAPSED_S:
            doubt = f"may be the time of day, or the time in the video, whose unit is s. {self.draft(TIME_OF_DAY)}"
            _refuse(self._path, cells, np.array([first_s < EARLIEST_OF_DAY_S]), doubt)
            self._unit = TIME_OF_DAY
        return texts.map(clock_seconds).to_numpy(float)


def _checked_numbers(path: Path, block: pd.DataFrame) -> np.ndarray:
    for name in block.select_dtypes(exclude="number"):
        numbers = numbers_in(block[name])
        _refuse(path, block[name], (numbers.isna() & block[name].notna()).to_numpy(), "is no number")
        block[name] = numbers
    values = block.to_numpy(float)
    return np.where(abs(values) < MAX_READING, values, np.nan)


def _refuse(path: Path, cells: pd.Series, wrong: np.ndarray, cause: str) -> None:
    if wrong.any():
        row, cell = cells.index[wrong.argmax()], cells.iloc[wrong.argmax()]
        raise InputError(str(Fault(str(path), row, f"{cells.name} {'' if pd.isna(cell) else str(cell)!r} {cause}")))


def _blocks(path: Path, columns: Columns) -> Iterator[pd.DataFrame]:
    """Yield the file's cells in blocks, under its headers and indexed by its rows."""
    open_bytes = gzip.open if path.suffix.lower() == ".gz" else open
    with open_bytes(path, "rb") as file:
        head = file.read(HEAD_BYTES)
        grids = grids_of(read_bytes(path) if is_workbook(head) else head, str(path))
        candidates = find_headers(
            grids, lambda cells: sum(map(bool, cells)) > 1 and any(is_time_column(cell, columns) for cell in cells)
        )
        if not candidates:
            first = max((cells for grid in grids for cells in grid.top()[:1]), key=len, default=[])
            raise InputError(
                f"{path}: no row is a header with a time, such as time_s, and the channels' names. "
                + drafted("sensors", {"".join(first[:1])[:80]: "{role: time, unit: s}"})
            )
        grid, header_row = candidates[0]
        headers = _checked_headers(path, header_row, ndi_headers(grid.top()[header_row - 1]))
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
