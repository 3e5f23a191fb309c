"""Reading and checking cases.csv."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from surgest.annotations.window import parse_window
from surgest.cohort.expectations import Checker, Rule, expect
from surgest.errors import Fault, InputError
from surgest.names import folded, suggest
from surgest.outcomes.settings import Outcome
from surgest.storage.sheets import Sheet, read_sheet

REQUIRED = ("case_id", "site", "surgeon")
OPTIONAL = ("video", "annotation", "task", "window", "patient", "holdout", "simulated")
YES_NO = dict.fromkeys(("yes", "y", "true", "1", "1.0", "1,0"), 1.0) | dict.fromkeys(
    ("no", "n", "false", "0", "0.0", "0,0"), 0.0
)
NOT_KNOWN = ("", "na", "n/a", "nan", "#n/a", "null")


@dataclass
class CaseTable:
    """Tables indexed by the file's rows. In `cases`, `unit` is the value that folds are split by."""

    cases: pd.DataFrame
    outcomes: pd.DataFrame
    faults: list[Fault]
    notes: list[str]


def read_case_table(path: Path, outcomes: Mapping[str, Outcome], split_by: str, checker: Checker) -> CaseTable:
    sheet = read_sheet(path, REQUIRED, OPTIONAL)
    if sheet.cells.empty and not sheet.faults:
        raise InputError(f"{path}: lists no cases")
    cases = sheet.cells.reindex(columns=[*REQUIRED, *OPTIONAL], fill_value="").astype("str")
    cases["case_id"] = cases["case_id"].str.normalize("NFC")
    cases = cases.assign(file=sheet.name, row=cases.index, folded_id=cases["case_id"].map(folded))
    notes = _misspelt_columns(sheet)
    cases.loc[cases["patient"].map(folded).isin(NOT_KNOWN), "patient"] = ""
    for column in ("site", "surgeon", "patient"):
        cases[column] = _one_spelling(cases[column], notes)
    unit = _column(sheet, "case_id" if split_by == "case" else split_by, "split.by")
    cases["unit"] = unit.map(folded)
    cases["window_problem"] = cases["window"].map(_window_problem)

    rules = [
        Rule(expect.ExpectColumnValueLengthsToBeBetween(column=column, min_value=1), f"{column} is empty")
        for column in ("case_id", "site")
    ]
    rules.append(Rule(expect.ExpectColumnValuesToBeNull(column="window_problem"), "{window_problem}"))
    sheet.faults += checker.faults(cases, rules)
    unique = Rule(expect.ExpectColumnValuesToBeUnique(column="folded_id"), "case_id {case_id!r} is not unique")
    sheet.faults += checker.faults(cases[cases["case_id"] != ""], [unique])

    for flag in ("holdout", "simulated"):
        cases[flag] = _typed(sheet, cases[flag], "binary", checker) == 1
    cases["patient_held_out"] = cases.groupby("patient")["holdout"].transform("any")
    whole_patients = Rule(
        expect.ExpectColumnPairValuesToBeEqual(column_A="holdout", column_B="patient_held_out"),
        "patient {patient!r} has a held-out case, so this one must be held out too",
    )
    sheet.faults += checker.faults(cases[cases["patient"] != ""], [whole_patients])

    values = {
        outcome: _typed(sheet, _column(sheet, outcome, "outcomes"), settings.kind, checker)
        for outcome, settings in outcomes.items()
    }
    return CaseTable(cases, pd.DataFrame(values, index=cases.index), sheet.faults, notes)


def _column(sheet: Sheet, name: str, param: str) -> pd.Series:
    if column := sheet.column_named(name):
        return sheet.cells[column]
    cause = f"no column {name!r}, which `{param}` in params.yaml names; {suggest(name, sheet.cells)}"
    sheet.faults.append(Fault(sheet.name, None, cause))
    return pd.Series("", index=sheet.cells.index, name=name, dtype="str")


def _typed(sheet: Sheet, texts: pd.Series, kind: str, checker: Checker) -> pd.Series:
    """A column as numbers, NaN where it is not known."""
    values = texts.map(folded).map(YES_NO).astype(float) if kind == "binary" else sheet.numbers(texts)
    allowed = "yes or no (1 or 0)" if kind == "binary" else "a number"
    cells = pd.DataFrame({"file": sheet.name, "row": texts.index, "name": texts.name, "text": texts, "value": values})
    rule = Rule(expect.ExpectColumnValuesToNotBeNull(column="value"), f"{{name}} must be {allowed} (got {{text!r}})")
    sheet.faults += checker.faults(cells[~texts.map(folded).isin(NOT_KNOWN)], [rule])
    return values


def _one_spelling(names: pd.Series, notes: list[str]) -> pd.Series:
    """`Smith` and `smith` are one surgeon; as two, one of them would train the model that predicts the other."""
    unified = names.groupby(names.map(folded)).transform("min")
    for typed, kept in sorted(set(zip(names, unified, strict=True))):
        if typed != kept:
            notes.append(f"The {names.name} {typed!r} is taken to be {kept!r}.")
    return unified


def _misspelt_columns(sheet: Sheet) -> list[str]:
    """An optional column under a near name would otherwise be passed over in silence."""
    return [
        f"The column {column!r} is not read as `{name}`; rename it if that is what it holds."
        for name in OPTIONAL
        if name not in sheet.cells
        for column in sheet.cells
        if folded(column).startswith(name) or get_close_matches(folded(column), [name], cutoff=0.8)
    ]


def _window_problem(text: str) -> str | None:
    try:
        parse_window(text)
    except InputError as error:
        return str(error)
    return None
