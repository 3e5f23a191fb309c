"""Columns of a table of cases as numbers, answers or categories."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from surgest.cohort.dictionary.description import YES_NO, ClinicalColumn
from surgest.cohort.rules import is_not_null
from surgest.cohort.tables.clinical_table import IDENTITIES, ClinicalTable, known, relabelled
from surgest.cohort.tables.codes import outlying_codes
from surgest.cohort.tables.dates import are_dates
from surgest.cohort.tables.identities import check_similar_names, one_spelling
from surgest.core.errors import Fault
from surgest.core.wording import counted

MIN_LEVELS_TO_REFUSE = 20
# The outcome that a list of columns under `skill` adds.
MEAN_SKILL = "mean_skill"
LENIENCY_ROUNDS = 50
# A value beyond what an assay can measure, such as <0.1.
BEYOND_A_LIMIT = r"(?P<sign>[<>≤≥])=? ?(?P<limit>\d*[.,]?\d+)"
# Whole numbers may be the codes of categories if they are this few, or if none is larger than the second.
MAX_CODES, HIGHEST_CODE = 5, 10
MIN_CASES_PER_CODE = 3


def yes_or_no(texts: pd.Series) -> pd.Series:
    """Return 1 for each cell that says yes, 0 for no, and NaN for anything else."""
    return texts.str.lower().map(YES_NO).astype(float)


class CellFormat(NamedTuple):
    """How the cells of a column become numbers."""

    # It gives NaN for a cell that it cannot read.
    parse: Callable[[ClinicalTable, pd.Series], pd.Series]
    # What a cell must be, for the message about one that is not.
    allowed: str
    # The column to read, where the values get another name than its own.
    column: str | None = None


def typed(table: ClinicalTable, texts: pd.Series, written_as: CellFormat) -> pd.Series:
    """Return a column as numbers, with NaN where it is not known. A cell that cannot be read becomes a fault."""
    values, given = written_as.parse(table, texts), known(texts)
    cause = f"must be {written_as.allowed}{_way_to_read(table, given[values[given.index].isna()])}"
    table.hold(given, values[given.index], is_not_null("value", cause=""), cause)
    return values.rename(texts.name)


def measurements(table: ClinicalTable, texts: pd.Series) -> pd.Series:
    """Return cells as numbers. Dates in their place are a fault, and so are codes that the dictionary leaves open."""
    if refuses_dates(table, given := known(texts)):
        return pd.Series(0.0, given.index).reindex(texts.index)
    check_codes(table, given, numbers := table.amounts(given))
    return numbers.reindex(texts.index)


YES_OR_NO = CellFormat(lambda _, texts: yes_or_no(texts), "yes or no (1 or 0)")
NUMBER = CellFormat(measurements, "a number")


def refuses_dates(table: ClinicalTable, given: pd.Series, in_doubt: bool = False) -> bool:
    """Return whether these cells are dates where numbers are wanted, which is then a fault.

    `in_doubt` says that they may be dates for a reason that only the caller knows.
    """
    holds = table.description(str(given.name)).holds
    if not (len(given) and (holds == "date" or (not holds and (in_doubt or are_dates(given))))):
        return False
    time = {"start": "ITS_FIRST_DATE", "end": str(given.name)}
    cause = (
        f"seems to be a date, and no amount of time. To study the days up to it as `days`, {table.advice('days', time)}"
    )
    table.add_faults(given[:1], cause + f". If it is a number, {table.advice(given.name, 'number')}" * (not holds))
    return True


def open_codes(described: ClinicalColumn, numbers: pd.Series, doubts_zero: bool = True) -> list[float]:
    """Return the numbers that may be codes for no value, on each side on which the description sets no limit."""
    low, high = described.range or (None, None)
    codes = outlying_codes(numbers.to_numpy(), doubts_zero) if low is None or high is None else []
    return [code for code in codes if (high if code > 0 else low) is None]


def check_codes(table: ClinicalTable, given: pd.Series, numbers: pd.Series, doubts_zero: bool = True) -> None:
    """Add a fault for each number that may be a code for no value, unless its column's range decides it."""
    if not (codes := open_codes(described := table.description(str(given.name)), numbers, doubts_zero)):
        return
    others, advice = numbers[~numbers.isin(codes)], table.advice(given.name, {"missing": [*described.missing, *codes]})
    for code in codes:
        table.add_faults(
            (cells := given[numbers == code])[:1],
            f"({counted(len(cells), 'row')}) stands out from the other values, {others.min():g} to {others.max():g}, "
            f"and may be a code. If it stands for no value, {advice}; if it is real, give it a `range` that holds it",
        )


def holds_numbers(given: pd.Series, numbers: pd.Series) -> bool:
    """Return whether a column with some text is meant as numbers, as where most values lie below an assay's limit."""
    if 2 * numbers.count() >= len(given):
        return True
    if (distinct := numbers.nunique()) < 2:
        return False
    texts = given[numbers.isna()]
    is_measured = distinct > MAX_CODES or bool((numbers.dropna() % 1 != 0).any())
    return bool(texts.str.fullmatch(BEYOND_A_LIMIT).all() or (is_measured and distinct > texts.nunique()))


def refuse_texts(table: ClinicalTable, unread: pd.Series, cause: str = "is no number") -> None:
    """Add a fault for each of these cells, which stand among numbers."""
    table.add_faults(unread, cause + (_way_to_read(table, unread) or "; leave it empty if it is not known"))


def substitutes(texts: pd.Series) -> dict[str, float]:
    """Return the customary number for each cell beyond a limit: half of a lower limit, and an upper one itself."""
    matches = filter(None, (re.fullmatch(BEYOND_A_LIMIT, text) for text in texts.unique()))
    return {each[0]: float(each["limit"].replace(",", ".")) / (1 + (each["sign"] in "<≤")) for each in matches}


def are_codes(numbers: pd.Series) -> bool:
    """Return whether these numbers are so few and so often repeated that they may stand for categories."""
    distinct = numbers.dropna().unique()
    are_few = len(distinct) <= MAX_CODES or (distinct.min() >= 0 and distinct.max() <= HIGHEST_CODE)
    return bool(2 < len(distinct) <= numbers.count() / MIN_CASES_PER_CODE and are_few and not np.any(distinct % 1))


def numbers_or_categories(table: ClinicalTable, texts: pd.Series) -> pd.Series:
    """Return a column as numbers or as the labels of categories, by its description or else by its cells.

    NaN is not known.
    """
    given, described = known(texts), table.description(name := str(texts.name))
    holds = "category" if name in IDENTITIES or described.type in IDENTITIES else described.holds
    if refuses_dates(table, given):
        return pd.Series(np.nan, texts.index, name=name)
    if holds in (None, "text", "number", "time"):
        numbers, answers = table.amounts(given), yes_or_no(given)
        if answers.notna().all() and numbers.isna().any():
            return answers.map({1: "yes", 0: "no"}).reindex(texts.index)
        if holds in ("number", "time") or holds_numbers(given, numbers):
            refuse_texts(table, given[numbers.isna()], "is no number" + ", as others are" * (not holds))
            check_codes(table, given, numbers)
            if holds in ("number", "time") or not are_codes(numbers):
                return numbers.reindex(texts.index)
            table.notes.append(
                f"The {numbers.nunique()} whole numbers of {name} are taken as categories. To fit one slope, "
                f"{table.advice(name, 'number')}."
            )
    labels = one_spelling(category_labels(table, given), table.notes)
    check_similar_names(table, labels, name)
    return labels.reindex(texts.index)


def category_labels(table: ClinicalTable, texts: pd.Series) -> pd.Series:
    """Return the cells of a column of categories as their labels, or as bare codes where the dictionary has none."""
    described = table.description(str(texts.name))
    # A spreadsheet may save the code 2 as 2.0.
    return (
        relabelled(texts, described) if described.levels else texts.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
    )


def covariate(table: ClinicalTable, texts: pd.Series) -> pd.Series:
    """Return a covariate as numbers or as categories, of which it may have only as many as a model can fit."""
    values = numbers_or_categories(table, texts)
    if values.dtype != float and values.nunique() >= max(MIN_LEVELS_TO_REFUSE, values.count() / 2):
        cause = f"the covariate {texts.name!r} has {values.nunique()} different texts; use numbers or a few categories"
        table.faults.append(Fault(table.name, None, cause))
    return values


def mean_rating(ratings: pd.DataFrame) -> pd.Series:
    """Return the raters' mean. Where one is missing, the others' scores are first freed of how lenient each is."""
    means = ratings.mean(axis="columns")
    for _ in range(LENIENCY_ROUNDS if ratings.isna().any(axis=None) else 0):
        leniency = ratings.sub(means, axis="index").mean()
        means = (ratings - (leniency - leniency.mean())).mean(axis="columns")
    return means


def _way_to_read(table: ClinicalTable, unread: pd.Series) -> str:
    """Return the end of a message that says how cells such as <0.1 can be read, or "" if there is none among these."""
    if not (numbers := substitutes(unread)):
        return ""
    return f"; to read it as one, {table.advice(unread.name, {'read_as': numbers})}, with the number that you choose"
