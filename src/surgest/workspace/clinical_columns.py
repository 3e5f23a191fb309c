"""The case table's columns as surgest understands them, in a form that any statistics program reads alike."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from surgest.cohort.checks import Cohort
from surgest.cohort.dictionary.description import ANSWERS
from surgest.cohort.paths import case_table_of
from surgest.cohort.tables.case_table import read_case_sheet
from surgest.cohort.tables.clinical_table import IDENTITIES, ClinicalTable, known
from surgest.cohort.tables.exclusions import drop_excluded
from surgest.core.errors import raise_faults
from surgest.outcomes.kinds.registry import kind_of
from surgest.workspace.paths import Workspace

# As a number, such a cell would lose its leading zero or sign, or its last digits.
CODE = r"0\d|\+|\d{16}"


class DescribedColumn(NamedTuple):
    """A column's values by case id, and then its row of the codebook."""

    values: pd.Series
    role: str
    title: str
    unit: str = ""
    # For a column of an outcome: the outcome's name, and that of any visit.
    outcome: str = ""
    visit: str = ""


def clinical_columns(workspace: Workspace, cohort: Cohort) -> dict[str, DescribedColumn]:
    """Return the case table's columns in its order, and then those with a role that are joined to it or made of it."""
    sheet, _ = read_case_sheet(case_table_of(workspace.raw))
    drop_excluded(sheet)
    cases = cohort.cases.set_index("case_id")
    by_name = {name: (cases[name].replace("", None), "group") for name in IDENTITIES if name in sheet.cells}
    by_name |= {name: (cases[name] * 1, "group") for name in ("holdout", "simulated") if name in sheet.cells}
    by_name |= {name: (values, "skill") for name, values in cohort.ratings.items()}
    for role in ("attribute", "covariate"):
        by_name |= {name: (values, role) for name, values in cohort.by_role[f"{role}s"].items()}
    with_roles = {name: _described(sheet, name, *each) for name, each in by_name.items()}
    with_roles |= dict(_outcome_columns(workspace, cohort, sheet))
    # params.yaml may spell a column otherwise than its table does.
    spelt = {sheet.column_named(name) or name: name for name in with_roles}
    ids = sheet.cells["case_id"].str.normalize("NFC")
    columns = {
        spelt.get(name, name): with_roles[spelt[name]]
        if name in spelt
        else _described(sheet, name, _without_role(sheet, name).set_axis(ids), "")
        for name in sheet.own_columns
        if name != "case_id"
    }
    raise_faults(sheet.faults)
    return columns | with_roles


def _outcome_columns(
    workspace: Workspace, cohort: Cohort, sheet: ClinicalTable
) -> Iterator[tuple[str, DescribedColumn]]:
    for name, outcome in workspace.params.outcomes.items():
        kind = kind_of(outcome)
        for visit, column in (kind.visits or {"": name}).items():
            values = cohort.by_role["outcomes"][column].dropna()
            for written, cells in kind.plain_columns(column, values.to_numpy(float)).items():
                described = _described(sheet, written, pd.Series(cells, values.index), "outcome")
                yield written, described._replace(outcome=name, visit=visit)


def _described(sheet: ClinicalTable, name: str, values: pd.Series, role: str) -> DescribedColumn:
    description = sheet.description(sheet.find(name) or name)
    if description.holds == "ordinal" and not isinstance(values.dtype, pd.CategoricalDtype):
        levels = list(dict.fromkeys(description.labels.values()))
        values = (
            values.astype(pd.CategoricalDtype(levels, ordered=True)) if values.dropna().isin(levels).all() else values
        )
    elif not pd.api.types.is_numeric_dtype(values) and (role or description.holds in ("category", *ANSWERS)):
        values = values.astype("category")
    return DescribedColumn(values, role, description.title or sheet.dictionary.title(name), description.unit)


def _without_role(sheet: ClinicalTable, name: str) -> pd.Series:
    """Return a column as numbers if every known cell is plainly one, and otherwise as text, with labels for codes."""
    given, earlier_faults = known(sheet.labelled(name)), len(sheet.faults)
    is_text = sheet.description(name).holds not in (None, "number") or given.str.match(CODE).any()
    numbers = sheet.numbers(given)
    if len(sheet.faults) > earlier_faults or numbers.hasnans or is_text:
        # No result rests on this column, so a doubt about its numbers only leaves it as it was typed.
        del sheet.faults[earlier_faults:]
        return given.reindex(sheet.cells.index)
    return numbers.reindex(sheet.cells.index)
