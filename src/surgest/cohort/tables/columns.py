"""Columns of a table of cases, as people fill them in."""

import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from surgest.cohort.surgeons import split_names
from surgest.core.errors import Fault
from surgest.core.names import MAX_TWINS, folded, near_twins, suggest
from surgest.core.wording import counted
from surgest.storage.user_files.sheets import NOT_KNOWN, Sheet

YES_NO = dict.fromkeys(("yes", "y", "true", "1", "1.0", "1,0"), 1.0) | dict.fromkeys(
    ("no", "n", "false", "0", "0.0", "0,0"), 0.0
)
# In other columns, these can be values.
NO_NAME = ("-", "none")
MIN_LEVELS_TO_REFUSE = 20
# The outcome that a list of columns under `skill` adds.
MEAN_SKILL = "mean_skill"
LENIENCY_ROUNDS = 50


def named_column(sheet: Sheet, name: str, named_by: str) -> pd.Series:
    if column := sheet.column_named(name):
        return sheet.cells[column]
    cause = f"no column {name!r}, which {named_by} names; {suggest(name, sheet.cells)}"
    sheet.faults.append(Fault(sheet.name, None, cause))
    return pd.Series("", index=sheet.cells.index, name=name, dtype="str")


def known(texts: pd.Series, not_known: tuple[str, ...] = NOT_KNOWN) -> pd.Series:
    return texts[~texts.str.lower().isin(not_known)]


def yes_or_no(texts: pd.Series) -> pd.Series:
    """Return 1 for each cell that says yes, 0 for no, and NaN for anything else."""
    return texts.str.lower().map(YES_NO).astype(float)


class CellFormat(NamedTuple):
    """How the cells of a column become numbers."""

    # It gives NaN for a cell that it cannot read.
    parse: Callable[[Sheet, pd.Series], pd.Series]
    # What a cell must be, for the message about one that is not.
    allowed: str
    # The column to read, where the values get another name than its own.
    column: str | None = None


YES_OR_NO = CellFormat(lambda _, texts: yes_or_no(texts), "yes or no (1 or 0)")
NUMBER = CellFormat(Sheet.numbers, "a number")


def numbers_or_categories(sheet: Sheet, texts: pd.Series, notes: list[str]) -> pd.Series:
    """Return numbers if most known cells are, and then any other is a fault; else text. NaN is not known."""
    given = known(texts)
    numbers, answers = sheet.numbers(given), yes_or_no(given)
    if answers.notna().all() and numbers.isna().any():
        return answers.map({1: "yes", 0: "no"}).reindex(texts.index)
    if 2 * numbers.count() >= len(given):
        sheet.add_faults(given[numbers.isna()], "is no number, as the rest are; leave it empty if it is not known")
        return numbers.reindex(texts.index)
    return one_spelling(given, notes).reindex(texts.index)


def covariate(sheet: Sheet, texts: pd.Series, notes: list[str]) -> pd.Series:
    values = numbers_or_categories(sheet, texts, notes)
    if values.dtype != float and values.nunique() >= max(MIN_LEVELS_TO_REFUSE, values.count() / 2):
        cause = f"the covariate {texts.name!r} has {values.nunique()} different texts; use numbers or a few categories"
        sheet.faults.append(Fault(sheet.name, None, cause))
    return values


def identities(cases: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Return the cases with one spelling of each case, site, surgeon, patient and task.

    The last three are empty where they are not known.
    """

    def given(column: str) -> pd.Series:
        return known(cases[column], NOT_KNOWN + NO_NAME).reindex(cases.index, fill_value="")

    surgeons = one_spelling(known(split_names(given("surgeon")), NOT_KNOWN + NO_NAME), notes, _plain)
    teams = surgeons.groupby(level=0).agg(lambda names: "|".join(sorted(set(names))))
    cases = cases.assign(
        case_id=cases["case_id"].str.normalize("NFC"),
        site=one_spelling(cases["site"], notes),
        surgeon=teams.reindex(cases.index, fill_value="").astype("str"),
        patient=one_spelling(given("patient"), notes),
        task=one_spelling(given("task"), notes, lambda name: folded(name.replace("_", " "))),
    )
    if shared := (cases[cases["patient"] != ""].groupby("patient")["site"].nunique() > 1).sum():
        notes.append(f"{counted(shared, 'patient id')} at several sites will be taken for one person each.")
    return cases


def _plain(name: str) -> str:
    """Return the same for `Dr. Müller` and `Dr Muller`, who as two surgeons could lie in two folds."""
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name))
    return folded(re.sub(r"[._-]", " ", unaccented))


def similar_patient_faults(patients: pd.Series, file: str) -> list[Fault]:
    """Return a fault for each two patients' ids that differ only in punctuation, accents or leading zeros."""
    rows = {patient: row for row, patient in patients.drop_duplicates().items()}
    return [
        Fault(
            file,
            None,
            f"the patients {first!r} (row {rows[first]}) and {second!r} (row {rows[second]}) may be one person, who "
            "could then lie in two folds. If so, spell them alike; if not, give one of them another id",
        )
        for first, second in near_twins(rows)
        # Pseudonyms are often one letter apart by chance.
        if [*filter(str.isalpha, _plain(first))] == [*filter(str.isalpha, _plain(second))]
    ]


def one_spelling(names: pd.Series, notes: list[str], key: Callable[[str], str] = folded) -> pd.Series:
    """Return the names with one spelling for each key, and note those that are nearly alike and stay apart.

    `Smith` and `smith` are one surgeon; as two, one of them would train the model that predicts the other.
    """
    unified = names.groupby(names.map(key)).transform("min")
    for typed, kept in sorted(set(zip(names, unified, strict=True))):
        if typed != kept:
            notes.append(f"The {names.name} {typed!r} is taken to be {kept!r}.")
    notes += [
        f"The {names.name} {first!r} is not taken to be {second!r}; if they are one, spell them alike."
        for first, second in near_twins(unified.unique())[:MAX_TWINS]
    ]
    return unified


def mean_rating(ratings: pd.DataFrame) -> pd.Series:
    """Return the raters' mean. Where one is missing, the others' scores are first freed of how lenient each is."""
    means = ratings.mean(axis="columns")
    for _ in range(LENIENCY_ROUNDS if ratings.isna().any(axis=None) else 0):
        leniency = ratings.sub(means, axis="index").mean()
        means = (ratings - (leniency - leniency.mean())).mean(axis="columns")
    return means
