"""The names of sites, surgeons, patients and tasks. One that is spelt in two ways could lie on both sides of a test."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from surgest.cohort.surgeons import split_names, surgeons_of
from surgest.cohort.tables.clinical_table import IDENTITIES, ClinicalTable, known
from surgest.core.names import folded, near_twins
from surgest.core.wording import counted
from surgest.storage.user_files.sheets import NOT_KNOWN

# In other columns, these can be values.
NO_NAME = ("-", "none")


def read_identities(table: ClinicalTable, columns: Sequence[str], synonyms: Mapping[str, str]) -> pd.DataFrame:
    """Return these columns of a table, with one spelling of each name. Two names that may be one are a fault.

    `synonyms` has the column from which each of ours was read, where that has another name.
    """
    sources = {name: synonyms.get(name, name) for name in IDENTITIES if name in table.cells}
    cells = table.cells.reindex(columns=columns, fill_value="").astype("str")
    cases = identities(cells.assign(**{name: table.labelled(column) for name, column in sources.items()}), table.notes)
    for name, column in sources.items():
        names = surgeons_of(cases) if name == "surgeon" else cases[name]
        check_similar_names(table, names, column, are_ids=name == "patient")
    return cases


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


def one_spelling(names: pd.Series, notes: list[str], key: Callable[[str], str] = folded) -> pd.Series:
    """Return the names with one spelling for each key.

    `Smith` and `smith` are one surgeon; as two, one of them would train the model that predicts the other.
    """
    unified = names.groupby(names.map(key)).transform("min")
    for typed, kept in sorted(set(zip(names, unified, strict=True))):
        if typed != kept:
            notes.append(f"The {names.name} {typed!r} is taken to be {kept!r}.")
    return unified


def similar_names(names: pd.Series, are_ids: bool = False) -> list[tuple[str, str]]:
    """Return the pairs of names that may be one. With `are_ids`, only names that read as a person's may have a slip."""
    return [
        (first, second)
        for first, second in near_twins(names.unique())
        # Pseudonyms are often one letter apart by chance.
        if not are_ids or _letters(first) == _letters(second) or all(map(_is_personal_name, (first, second)))
    ]


def check_similar_names(table: ClinicalTable, names: pd.Series, column: str, are_ids: bool = False) -> None:
    """Add a fault for each two names that may be one, unless both are among the levels of the column that has them."""
    listed = set(map(folded, table.description(column).known_levels.values()))
    firsts = names.drop_duplicates().rename(column)
    for first, second in similar_names(firsts, are_ids):
        if not {folded(first), folded(second)} <= listed:
            advice = table.advice(column, {"levels": [first, second]})
            table.add_faults(
                firsts[firsts == second],
                f"may be {first!r} spelt in another way. If they are one, spell them alike; if they are two, {advice}",
            )


def _plain(name: str) -> str:
    """Return the same for `Dr. Müller` and `Dr Muller`, who as two surgeons could lie in two folds."""
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name))
    return folded(re.sub(r"[._-]", " ", unaccented))


def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, _plain(name)))


def _is_personal_name(name: str) -> bool:
    return not any(map(str.isdigit, name)) and (name.istitle() or len(name.replace(",", " ").split()) > 1)
