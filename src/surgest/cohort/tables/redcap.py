"""REDCap's raw and labelled exports, whose rows for events and repeating instruments become one for each record."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from surgest.cohort.dictionary.description import Dictionary
from surgest.core.errors import Fault
from surgest.storage.user_files.regular_tables import regular_sheet
from surgest.storage.user_files.sheets import Grid, Sheet, header_key, sheet_below

RECORD, EVENT, GROUP = "record_id", "redcap_event_name", "redcap_data_access_group"
INSTRUMENT, INSTANCE = "redcap_repeat_instrument", "redcap_repeat_instance"
# REDCap's own columns, by their headers in a labelled export.
OWN_COLUMNS = {
    "Record ID": RECORD,
    "Event Name": EVENT,
    "Repeat Instrument": INSTRUMENT,
    "Repeat Instance": INSTANCE,
    "Data Access Group": GROUP,
    "Survey Identifier": "redcap_survey_identifier",
}
LABELLED_STATUS = "Complete?"
STATUSES = ("", "0", "1", "2", "Incomplete", "Unverified", "Complete")
CHECKBOX = re.compile(r".+___\w+|.+\(choice=.*\)( \(\d+\))?", re.DOTALL)
TICKS = pd.array(["", "0", "1"], "str")
ARM = re.compile(r"_arm_\d+\w*$")


class Part(NamedTuple):
    """The values of one field at one event and in one instance, which are a column of the table of records."""

    column: str
    field: str
    # Both are empty where the project has none.
    event: str
    instance: str
    # For each record, the row of the export that holds its value.
    rows: pd.Series


def is_export(header: Sequence[str]) -> bool:
    """Return whether a table with this header is an export of REDCap, whose first column is then the record's id."""
    keys = [header_key(OWN_COLUMNS.get(cell, cell)) for cell in header[:5] if cell]
    if len(keys) < 2:
        return False
    has_rows = {header_key(EVENT), header_key(INSTANCE)} & set(keys[1:5])
    has_forms = keys[0] == header_key(RECORD) or LABELLED_STATUS in header or header[-1].endswith("_complete")
    return bool(has_rows or (has_forms and "caseid" not in map(header_key, header)))


def read_export(grid: Grid, header_row: int, dictionary: Dictionary, spellings: Sequence[str] = ()) -> Sheet:
    """Return an export's rows. The columns of a labelled one get their fields' names, if the dictionary has them."""
    spelling = {header_key(column): column for column in spellings}
    names = [spelling.get(header_key(name), name) for name in _names(grid.top(header_row)[-1], dictionary)]

    def rows() -> Iterator[list[str]]:
        return (names if row == header_row else cells for row, cells in enumerate(grid.rows(), start=1))

    sheet = regular_sheet(grid.text, grid.name, grid.delimiter, names) if grid.text and header_row == 1 else None
    return sheet or sheet_below(replace(grid, rows=rows), header_row)


def status_columns(sheet: Sheet, dictionary: Dictionary) -> list[str]:
    """Return the columns that say whether a form is complete. Each comes after the last field of its form."""
    candidates = (
        name for name in sheet.cells if name.endswith("_complete") and dictionary.of(name).holds in (None, "text")
    )
    return [name for name in candidates if sheet.cells[name].isin(STATUSES).all()]


def by_record(sheet: Sheet, statuses: Sequence[str]) -> tuple[pd.DataFrame, list[Part]]:
    """Return a row for each record, indexed by its first row in the export, and the parts that are its columns.

    A field that has values at several events or in several instances gets a column for each, such as `pain.3_months`
    or `complication.2`. Rows that cannot be told apart become the sheet's faults.
    """
    cells = sheet.cells
    ids = cells.iloc[:, 0]
    sheet.add_faults(ids[ids == ""], "is empty")
    keys = cells.reindex(columns=[EVENT, INSTRUMENT, INSTANCE], fill_value="").astype("str").assign(id=ids)
    keys[EVENT] = _events(keys)
    is_repeated = keys.duplicated()
    cause = "has a row already; an export with several rows for a record needs REDCap's columns of events and repeats"
    sheet.faults += [Fault(sheet.name, row, f"{ids.name} {ids[row]!r} {cause}") for row in ids.index[is_repeated]]
    cells, keys = cells[~is_repeated] if is_repeated.any() else cells, keys[~is_repeated]
    records = keys["id"].drop_duplicates()
    fields = [name for name in cells.columns[1:] if name not in (EVENT, INSTRUMENT, INSTANCE, GROUP)]
    values = _with_checkboxes({name: cells[name].array for name in fields}, set(statuses))
    is_filled = np.array([each != "" for each in values.values()], bool).reshape(len(fields), len(cells))

    found: dict[str, dict[tuple[str, str], tuple[np.ndarray, pd.Series]]] = {name: {} for name in fields}
    for (event, _, instance), group in keys.reset_index(drop=True).groupby([EVENT, INSTRUMENT, INSTANCE], sort=False):
        places = pd.Series(group.index, group["id"]).reindex(records, fill_value=-1).to_numpy()
        rows = pd.Series(np.where(places < 0, records.index, cells.index[places]), records.index)
        for place in np.flatnonzero(is_filled[:, group.index].any(axis=1)):
            found[fields[place]].setdefault((event, instance), (places, rows))

    columns, parts = {ids.name: records.array}, []
    if GROUP in cells:
        columns[GROUP] = cells[GROUP].groupby(keys["id"]).max()[records].array
    for field, by_place in found.items():
        if not by_place:
            columns[field] = records.str[:0].array
        events, instances = ({place[index] for place in by_place} for index in (0, 1))
        for (event, instance), (places, rows) in by_place.items():
            suffixes = [event * (len(events) > 1), instance * (len(instances - {""}) > 1)]
            parts.append(Part(".".join(filter(None, [field, *suffixes])), field, event, instance, rows))
            columns[parts[-1].column] = values[field].take(places, allow_fill=True, fill_value="")
    return pd.DataFrame(columns, records.index, copy=False), parts


def _names(header: list[str], dictionary: Dictionary) -> list[str]:
    """Return a name for each header. Fields may share a label, and are then told apart by their order."""
    fields = defaultdict(list)
    for name, column in dictionary.columns.items():
        fields[_label_key(column.header)].append(name)
    labels = list(map(_label_key, header))
    counts, seen, names = Counter(labels), Counter[str](), []
    for cell, label in zip(header, labels, strict=True):
        seen[label] += 1
        if cell == LABELLED_STATUS:
            names.append(f"form_{seen[label]}_complete")
        elif cell and cell not in dictionary.columns and len(fields[label]) == counts[label]:
            names.append(fields[label][seen[label] - 1])
        else:
            names.append(OWN_COLUMNS.get(cell, cell) + f" ({seen[label]})" * bool(cell and counts[label] > 1))
    return names


def _label_key(label: str) -> str:
    """Return the same for a label in the dictionary and in an export, which drops its markup and its quotes."""
    return " ".join(re.sub(r"</?[a-zA-Z][^>]*>|[\"']", "", label).split()).casefold()


def _events(keys: pd.DataFrame) -> pd.Series:
    """Return each row's event as a raw export names it, and without its arm unless a record has it in two arms."""
    names = keys[EVENT].str.lower().str.replace(r"[^\w ]", "", regex=True).str.replace(" +", "_", regex=True)
    shared = names.str.replace(ARM, "", regex=True)
    return shared if keys.assign(**{EVENT: shared}).duplicated().sum() == keys.duplicated().sum() else names


def _with_checkboxes(columns: Mapping[str, ExtensionArray], statuses: Collection[str]) -> dict[str, ExtensionArray]:
    """Return the columns with 1 and 0 for each checkbox, and nothing where its form was never filled in.

    REDCap exports the boxes of an empty form as unchecked, which would pass for the answer no.
    """
    changed, form = dict(columns), list[str]()
    checked = {name: ~cells.isin(["", "0", "Unchecked"]) for name, cells in columns.items() if CHECKBOX.fullmatch(name)}
    for name, cells in columns.items():
        if name not in statuses:
            form.append(name)
            continue
        if boxes := [each for each in form if each in checked]:
            entries = [checked[each] if each in checked else columns[each] != "" for each in form]
            is_begun = np.any([~cells.isin(["", "0", "Incomplete"]), *entries], axis=0)
            changed |= {box: TICKS.take(is_begun * (1 + checked[box])) for box in boxes}
        form = []
    return changed | {box: TICKS.take((columns[box] != "") * (1 + checked[box])) for box in form if box in checked}
