"""What each column of a sensor table holds: as the user describes it, or as its header says."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from surgest.core.columns import description_of, drafted
from surgest.core.errors import InputError
from surgest.core.names import folded
from surgest.core.wording import listed
from surgest.sensors.channels import channel_of, doubtful_vectors, is_time, positions, words
from surgest.sensors.settings import SensorColumn

Columns = Mapping[str, SensorColumn]
# Counters and further clocks would tell a recogniser how far a case has got, and nothing of what is done.
COUNTER = re.compile(
    r"(.*_)?(header_(seq|stamp.*|frame_id)|time_?stamp)|(frame|sample|seq)(_(id|no|number|index))?|index"
)
STATUS = re.compile(r"(?:(?P<instrument>.+?)_)??(?:state|status|(?:is_)?(?P<flag>valid|visible|tracked))")
NOT_SEEN = ("missing", "lost", "disabled", "too few markers", "out of volume", "not tracked", "invalid")
NAMES_INSTRUMENT = re.compile(r"(tool|instrument|arm|hand|sensor|port)(_?(id|name))?")
MAX_INSTRUMENTS, ROWS_SEEN = 8, 2000
# Rows are of several instruments if this share of them follows a row of another.
MIN_ALTERNATING = 0.3
# A row follows another instrument's if it is so many times nearer to an earlier row than to that one.
ALTERNATING_RATIO = 8


def numbers_in(cells: pd.Series) -> pd.Series:
    """Return the cells as numbers, with NaN for any that is no finite number."""
    if cells.dtype.kind not in "ifb":
        cells = pd.to_numeric(cells.astype("str").str.replace(",", "."), errors="coerce")
    return cells.astype(float).where(np.isfinite)


def holds(cells: pd.Series, codes: Sequence[str]) -> np.ndarray:
    """Return whether each cell is one of these codes, as a word or as a number."""
    is_code = np.zeros(len(cells), bool)
    for code in codes:
        with suppress(ValueError):
            is_code |= (float(code) == numbers_in(cells)).to_numpy()
    if codes and cells.dtype.kind not in "if":
        is_code |= cells.astype("str").str.strip().str.casefold().isin(list(map(folded, codes))).to_numpy()
    return is_code


def is_time_column(header: str, columns: Columns) -> bool:
    column = description_of(header, columns)
    return column.role == "time" if column else is_time(header)


def ndi_headers(headers: list[str]) -> list[str]:
    """Return distinct headers for an export of NDI's Track, which repeats them for each port and for each marker.

    Any other table's headers come back as they are.
    """
    if not ({"Tx", "Ty", "Tz"} <= {*headers} and any(header.startswith("Port ") for header in headers)):
        return headers
    renamed, tool, n_tools = list[str](), "", 0
    for header in headers:
        if header.startswith("Port "):
            tool = f"port{(n_tools := n_tools + 1)}" + "_reference" * ("ref" in header.lower())
        elif header == "Markers":
            tool = ""
        if is_time(header):
            name = header
        elif tool and re.fullmatch("T[xyz]", header):
            name = f"{tool}_{header[1]}_mm"
        else:
            name = f"{tool}_{header.lower()}" if tool and re.fullmatch("State|Q[0xyz]|R[xyz]", header) else ""
        renamed.append("" if name in renamed else name)
    return renamed


class Layout:
    """The roles of a table's columns, which are settled on its first block of rows."""

    def __init__(self, path: Path, block: pd.DataFrame, columns: Columns) -> None:
        self._path, headers = path, [header for header in block if header]
        self.described = {header: column for header in headers if (column := description_of(header, columns))}
        others = [header for header in headers if header not in self.described]
        self.time = next(header for header in (*self.described, *others) if is_time_column(header, columns))
        # `rostopic echo -p` writes nanoseconds.
        is_ros = self.time == "%time" and any(header.startswith("field") for header in headers)
        self.time_unit = getattr(self.described.get(self.time), "unit", None) or ("ns" if is_ros else None)
        others = [header for header in others if not is_time(header) and not COUNTER.fullmatch(words(header))]
        self.texts = [header for header in others if 2 * numbers_in(block[header]).count() < block[header].count()]
        # From each channel's header to one that says its name and its unit.
        self.channels = {
            header: _channel_header(header, self.described.get(header))
            for header in headers
            if header in self._with_role("channel", *"xyz") or (header in others and header not in self.texts)
        }
        self._check_vectors()
        self._statuses = {header: self._status(header) for header in (*others, *self._with_role("status"))}
        self._statuses = {header: status for header, status in self._statuses.items() if status[0]}
        self.instrument = next(iter(self._with_role("instrument")), None) or self.instrument_column(block, True)
        self.channels.pop(self.instrument or "", None)
        self.texts = [header for header in self.texts if header not in (self.instrument, *self._statuses)]
        self._headers = headers

    @property
    def roles(self) -> str:
        """Return what each column was taken for, as part of a sentence."""
        by_role = {"the time": [self.time], "each row's instrument": [self.instrument] if self.instrument else []}
        placed = self._positions()
        for name, headers in placed.items():
            by_role["its position" if self.instrument else f"the position of {name}"] = headers
        by_role["whether a position was seen"] = list(self._statuses)
        by_role["other channels"] = [each for each in self.channels if not any(each in xyz for xyz in placed.values())]
        used = {header for headers in by_role.values() for header in headers}
        by_role["not read"] = [header for header in self._headers if header not in used]
        return "; ".join(f"{role}: {listed(headers)}" for role, headers in by_role.items() if headers)

    def without_missing(self, block: pd.DataFrame) -> pd.DataFrame:
        """Return the channels' cells, without the codes for no value and the positions that were not seen."""
        cells = block[list(self.channels)].copy()
        for header in self.described.keys() & self.channels.keys():
            cells[header] = cells[header].mask(holds(cells[header], self.described[header].missing))
        for header, (coordinates, codes) in self._statuses.items():
            for coordinate in coordinates:
                cells[coordinate] = cells[coordinate].mask(holds(block[header], codes))
        return cells

    def by_instrument(self, block: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
        """Return the values under their channels' headers, with each instrument's in channels of its own."""
        values = values.rename(columns=self.channels)
        if not self.instrument:
            self.instrument_column(block, False)
            return values
        cells = block[self.instrument]
        column = self.described.get(self.instrument)
        owners = cells.astype("str").str.removesuffix(".0").mask(holds(cells, column.missing if column else ()))
        names = owners.dropna().unique()
        keys = owners.map({name: words(name) for name in names})
        if keys.nunique() > MAX_INSTRUMENTS:
            raise InputError(f"{self._path}: {self.instrument!r} names more than {MAX_INSTRUMENTS} instruments")
        if not column and (odd := [name for name in names if doubtful_vectors([f"{words(name)}_{a}" for a in "xyz"])]):
            raise InputError(
                f"{self._path}: {listed(odd)} in {self.instrument!r} may be no instrument. The rows of those under "
                f"`missing` are left out. "
                + drafted("sensors", {self.instrument: f"{{role: instrument, missing: {odd}}}"})
            )
        parts = [values[keys == key].add_prefix(f"{key}_") for key in keys.dropna().unique()]
        return pd.concat([values[[]], *parts], axis="columns")

    def instrument_column(self, block: pd.DataFrame, may_choose: bool) -> str | None:
        """Return the column that says whose reading a row is, or None if the rows are not of several instruments.

        Raise an InputError if they are, unless `may_choose` and that column's header says so.
        """
        block = block[:ROWS_SEEN]
        alternates = any(
            _alternates(np.column_stack([numbers_in(block[header]) for header in headers]))
            for headers in self._positions().values()
        )
        is_shown = alternates or block[self.time].duplicated().mean() > MIN_ALTERNATING
        named = [header for header in block if NAMES_INSTRUMENT.fullmatch(words(header))]
        texts = [header for header in self.texts if header not in self._statuses]
        likely = [
            header
            for header in dict.fromkeys([*named, *texts, *(self.channels if alternates else ())])
            if header not in self.described
            and 1 < block[header].nunique() <= MAX_INSTRUMENTS
            and np.diff(pd.factorize(block[header])[0]).astype(bool).mean() > MIN_ALTERNATING
        ]
        if (
            may_choose
            and len(chosen := [each for each in likely if each in named and (is_shown or each in texts)]) == 1
        ):
            return chosen[0]
        if not likely and not alternates:
            return None
        remedy = drafted("sensors", {likely[0]: "instrument"}) if likely else "Add a column `instrument` that says so."
        raise InputError(
            f"{self._path}, from row {block.index[0]}: each time has several rows, or the rows take turns between "
            f"instruments, and it is not known whose each one is. {remedy}"
        )

    def _with_role(self, *roles: str) -> list[str]:
        return [header for header, column in self.described.items() if column.role in roles]

    def _names(self) -> list[str]:
        return [channel_of(header).name for header in self.channels.values()]

    def _positions(self) -> dict[str, list[str]]:
        """Return the headers of each instrument's x, y and z."""
        headers = list(self.channels)
        return {name: [headers[place] for place in places] for name, places in positions(self._names()).items()}

    def _status(self, header: str) -> tuple[list[str], Sequence[str]]:
        """Return the coordinates that a column is the status of, if any, and its cells that mean not seen."""
        if column := self.described.get(header):
            owner, codes = column.instrument, column.missing or (*NOT_SEEN, "0", "false")
        elif match := STATUS.fullmatch(words(header)):
            owner, codes = match["instrument"], ("0", "false", "no") if match["flag"] else NOT_SEEN
        else:
            return [], ()
        return [each for name, xyz in self._positions().items() if owner in (None, "", name) for each in xyz], codes

    def _check_vectors(self) -> None:
        """Raise an InputError unless it is known of every x, y and z whether it is an instrument's position."""
        headers, names = list(self.channels), self._names()
        if twice := [header for header, name in zip(headers, names, strict=True) if names.count(name) > 1]:
            raise InputError(f"{self._path}: {listed(twice)} are described as one channel; give each its `instrument`")
        for header in self._with_role(*"xyz"):
            stem = names[headers.index(header)][:-1]
            if lacking := [axis for axis in "xyz" if stem + axis not in names]:
                raise InputError(f"{self._path}: {header!r} is described as a coordinate, but has no {lacking[0]}")
        doubts = [xyz for xyz in doubtful_vectors(names) if not all(headers[at] in self.described for at in xyz)]
        draft = {
            headers[place]: f"{{role: {axis}, instrument: tool{number}}}"
            for number, places in enumerate(doubts, start=1)
            for axis, place in zip("xyz", places, strict=True)
        }
        if draft:
            raise InputError(
                f"{self._path}: it is not known whether {listed(draft)} are an instrument's position. Those that are "
                f"not take the role `channel` or `ignore`. {drafted('sensors', draft)}"
            )


def _channel_header(header: str, column: SensorColumn | None) -> str:
    """Return a header that says what a column's description does."""
    if column is None:
        return header
    name, unit = channel_of(header).name, f"_{column.unit}" if column.unit else ""
    unit = unit or words(header).removeprefix(name)
    if column.role != "channel":
        return f"{column.instrument}_{column.role}{unit}".lstrip("_")
    # Positions are known by their names, so this must not keep the name of a coordinate.
    is_coordinate = any(positions([name[:at] + axis + name[at + 1 :] for axis in "xyz"]) for at in _axes_in(name))
    return name + "_value" * is_coordinate + unit


def _axes_in(name: str) -> list[int]:
    return [match.start() for match in re.finditer("[xyz]", name)]


def _alternates(places: np.ndarray) -> bool:
    """Return whether positions (n, 3) keep jumping away and back, as those of several instruments in turn do."""
    places = places[(np.ptp(places, axis=1) > 0) & (abs(places).max(axis=1) < 1e20)]
    # The last digit of a resting instrument flickers between a few values.
    if len(places) < 4 * MAX_INSTRUMENTS or 5 * len(np.unique(places, axis=0)) < len(places):
        return False
    latest = places[MAX_INSTRUMENTS:]
    step, *earlier = (
        np.linalg.norm(latest - places[MAX_INSTRUMENTS - lag : -lag], axis=1) for lag in range(1, MAX_INSTRUMENTS + 1)
    )
    return bool(np.mean(step > ALTERNATING_RATIO * np.min(earlier, axis=0)) > MIN_ALTERNATING)
