"""The cases that a column excludes from the whole study, with its reasons."""

import re

import pandas as pd

from surgest.cohort.dictionary.description import YES_NO
from surgest.cohort.tables.clinical_table import ClinicalTable, known, relabelled
from surgest.cohort.tables.identities import NO_NAME, one_spelling
from surgest.core.errors import Fault
from surgest.core.wording import counted
from surgest.storage.user_files.sheets import NOT_KNOWN, header_key

COLUMN, NO_REASON = "exclusion_reason", "reason not given"
MIN_CASES_OF_A_REASON = 5
NOT_EXCLUDED = (*NO_NAME, "included", "not excluded", "eligible", *(text for text, said in YES_NO.items() if not said))
# If passed over, a column with such a name would keep cases in the study that are meant to be out of it.
MAY_EXCLUDE = re.compile(
    "(is|case|patient)?excluded?|exclusions?|exclu[a-z]*(reasons?|because|why)|(reasons?|why)[a-z]*exclu[a-z]*"
)


def drop_excluded(table: ClinicalTable) -> list[str]:
    """Take the excluded cases out of a table, and return the reason for each.

    An excluded record of a joined table counts too if it never became a case.
    """
    reasons, without_case = pd.Series(dtype="str"), dict[tuple[str, int], str]()
    for name in dict.fromkeys([*table.dictionary.of_type("exclusion"), *filter(None, [_own_column(table)])]):
        if not table.find(name):
            continue
        reasons = _with_further(reasons, reasons_in(table, name))
        for other in (other for other in table.others if other.find(name)) if name not in table.own_columns else ():
            unlinked = reasons_in(other, name).drop(table.link(other, may_be_empty=True), errors="ignore")
            without_case = {(other.name, row): reason for row, reason in unlinked.items()} | without_case
    table.cells = table.cells.drop(index=reasons.index) if len(reasons) else table.cells
    every = one_spelling(pd.Series([*reasons, *without_case.values()], dtype="str"), [])
    if len(every):
        # A rare reason may be a sentence about one patient, and a note reaches the copies of a report.
        common = every.value_counts().loc[lambda counts: counts >= MIN_CASES_OF_A_REASON]
        told = "".join(f" For {count:,}, the reason is {reason!r}." for reason, count in common.items())
        table.notes.append(f"{counted(len(every), 'case is', 'cases are')} excluded from the cohort.{told}")
    return every.tolist()


def reasons_in(table: ClinicalTable, name: str) -> pd.Series:
    """Return the reason for each row that a column excludes. For a plain yes, it is the column's title."""
    described = table.description(str(table.find(name)))
    texts = known(table.labelled(name), NOT_KNOWN + NOT_EXCLUDED)
    is_title_a_reason = described.title and not MAY_EXCLUDE.fullmatch(header_key(described.title))
    return texts.mask(texts.str.lower().isin(list(YES_NO)), described.title if is_title_a_reason else NO_REASON)


def check_open_exclusions(table: ClinicalTable) -> None:
    """Add a fault for each column that may exclude cases and has no role, here or in a joined table that is in use."""
    for each in (table, *table.others_in_use):
        for name in (name for name in each.own_columns if name not in each.used and may_exclude(each, name)):
            advice = f"{each.advice(name, 'exclusion')}; if not, give it the type `text` there"
            table.faults.append(
                Fault(each.name, None, f"if the column {name!r} says which cases are excluded, {advice}")
            )


def may_exclude(table: ClinicalTable, name: str) -> bool:
    """Return whether a column has no type, a name or title such as `excluded`, and cells that would exclude a case."""
    described = table.description(name)
    is_open = described.type in (None, "yes_no") and any(
        MAY_EXCLUDE.fullmatch(header_key(each)) for each in (name, described.title)
    )
    return bool(is_open and len(known(relabelled(table.cells[name], described), NOT_KNOWN + NOT_EXCLUDED)))


def _own_column(table: ClinicalTable) -> str | None:
    return None if table.description(COLUMN).type == "text" else table.column_named(COLUMN)


def _with_further(reasons: pd.Series, further: pd.Series) -> pd.Series:
    """Return each case's first reason, where a stated one comes before a plain yes."""
    both = pd.concat([reasons, further]).sort_values(key=lambda each: each == NO_REASON, kind="stable")
    return both[~both.index.duplicated()]
