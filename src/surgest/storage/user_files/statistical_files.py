"""The data files of SPSS, Stata and SAS, as tables of text with their labels."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from surgest.core.errors import InputError
from surgest.core.limits import MAX_TEXT_BYTES
from surgest.storage.user_files.sheets import Sheet
from surgest.storage.user_files.text import check_cells, check_size

# By a file's suffix, the function of pyreadstat that reads it.
READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


class Variable(NamedTuple):
    """What a file says of one column."""

    label: str
    # The label of each value that occurs and has one, from the lowest value up.
    value_labels: dict[str, str]
    is_ordinal: bool


def is_statistical_file(path: Path) -> bool:
    return path.suffix.lower() in READERS


def read_statistical_file(path: Path) -> tuple[Sheet, dict[str, Variable]]:
    """Return a file's cells and its variables. A value that it declares missing is empty, and rows count from 1."""
    import pyreadstat

    read, options = getattr(pyreadstat, READERS[path.suffix.lower()]), {}
    # SAS keeps the labels of values in a file of their own.
    catalogues = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    if path.suffix.lower() == ".sas7bdat" and (catalogue := next(filter(Path.is_file, catalogues), None)):
        options = {"catalog_file": str(catalogue), "formats_as_category": False}
    try:
        check_size(path, path.stat().st_size, MAX_TEXT_BYTES)
        stated = read(str(path), metadataonly=True)[1]
        check_cells(stated.number_rows or 0, (stated.number_rows or 0) * stated.number_columns, str(path))
        with warnings.catch_warnings(action="ignore"):
            table, facts = read(str(path), **options)
    except (OSError, UnicodeError, OverflowError, pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"{path}: not readable as a file of SPSS, Stata or SAS ({error}); save it as CSV") from error
    cells = {name: _texts(table[name], facts.readstat_variable_types.get(name) == "float") for name in table}
    variables = {name: _variable(facts, name, cells[name]) for name in cells}
    return Sheet(str(path), pd.DataFrame(cells).set_axis(pd.RangeIndex(1, len(table) + 1, name="row")), ""), variables


def _texts(values: pd.Series, is_single_precision: bool) -> pd.Series:
    if pd.api.types.is_float_dtype(values):
        known = values.dropna()
        is_whole = ((known % 1 == 0) & (known.abs() < 2**53)).all()
        # In double precision, Stata's 0.1 would be 0.10000000149.
        values = values.astype("int64[pyarrow]" if is_whole else np.float32 if is_single_precision else float)
    return values.astype("str").where(values.notna(), "").str.strip()


def _variable(facts: Any, name: str, cells: pd.Series) -> Variable:
    labels = facts.variable_value_labels.get(name, {})
    present = set(cells.unique()) if labels else set()
    codes = {value: value.strip() if isinstance(value, str) else f"{value:.15g}" for value in labels}
    ordered = sorted(labels, key=lambda value: (isinstance(value, str), value))
    return Variable(
        facts.column_names_to_labels.get(name) or "",
        {codes[value]: labels[value].strip() for value in ordered if present & {codes[value], f"{codes[value]}.0"}},
        facts.variable_measure.get(name) == "ordinal",
    )
