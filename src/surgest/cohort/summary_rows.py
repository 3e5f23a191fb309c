"""Rows of totals or means under a table, which must not be studied as patients."""

import re

import pandas as pd

from surgest.core.errors import Fault
from surgest.core.names import folded
from surgest.storage.sheets import Sheet

CAUSE = "seems to sum up the other rows, and is no case; delete the row"
WORDS = re.compile(
    r"((grand|sub|column|overall|group) ?)?(totals?|sums?|means?|averages?|avg|median|overall|std ?dev|stdev"
    r"|standard deviation|variance|minimum|maximum|all cases|summe|gesamt|mittelwert|moyenne|promedio|totaal|totale)"
    r"( [^\W\d_].*)?|.* (total|mean|average)"
)
# These may be someone's initials, so they count only where no surgeon is named.
SHORT_WORDS = ("sd", "std", "sem", "iqr", "min", "max", "n", "all", "count", "range")
MIN_ROWS, MIN_COLUMNS, MIN_SHARE = 6, 2, 0.8


def named_as_summaries(sheet: Sheet, cases: pd.DataFrame) -> list[Fault]:
    words = cases["case_id"].map(lambda case_id: " ".join(re.findall(r"\w+", folded(case_id))))
    named = words.map(WORDS.fullmatch).notna() | (words.isin(SHORT_WORDS) & (cases["surgeon"] == ""))
    return [Fault(sheet.name, row, f"case_id {text!r} {CAUSE}") for row, text in cases["case_id"][named].items()]


def computed_summaries(sheet: Sheet, ids: pd.Series, numbers: pd.DataFrame) -> list[Fault]:
    """The first or last row, whatever its name, if nearly all its numbers are the sums or the means of the rest."""
    faults = []
    for row in numbers.index[[0, -1]] if len(numbers) >= MIN_ROWS else ():
        own, rest = numbers.loc[row], numbers.drop(index=row)
        spread = rest.std()
        telling = own.notna() & (spread > 0)
        # One mean can be met by chance, so those need one more column.
        for summary, needed in ((rest.sum(), MIN_COLUMNS), (rest.mean(), MIN_COLUMNS + 1)):
            agreeing = (telling & ((own - summary).abs() <= 0.01 * spread)).sum()
            if agreeing >= max(needed, MIN_SHARE * telling.sum()):
                faults.append(Fault(sheet.name, row, f"case_id {ids[row]!r} {CAUSE}"))
    return faults
