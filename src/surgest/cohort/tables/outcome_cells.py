"""The cells of outcomes that are grades, or times to an event."""

from collections.abc import Sequence

import pandas as pd

from surgest.cohort.tables.columns import YES_OR_NO, CellFormat, known, named_column, yes_or_no
from surgest.core.names import folded
from surgest.stats.survival import signed_times
from surgest.storage.user_files.sheets import Sheet

# A censored time is written as `>200`, or as `200+`, as R prints it.
CENSORED = r"^(?:>=?|≥)\s*(?=\d)|(?<=\d)\s*\+$"


def graded(levels: Sequence[str]) -> CellFormat:
    """Return the format of grades, in which a cell becomes its level's place, from 0."""

    def parse(sheet: Sheet, texts: pd.Series) -> pd.Series:
        # A spreadsheet may save the level 2 as 2.0.
        numbers = pd.to_numeric(pd.Series(levels), errors="coerce").dropna()
        by_number = sheet.numbers(texts).map({number: place for place, number in numbers.items()})
        by_name = texts.map(folded).map({folded(level): place for place, level in enumerate(levels)})
        return by_name.astype(float).fillna(by_number.astype(float))

    return CellFormat(parse, f"one of its levels, {', '.join(levels)}")


def timed(event: str | None) -> CellFormat:
    """Return the format of times, which are censored where their cell says so, or the column `event` says no."""

    def parse(sheet: Sheet, texts: pd.Series) -> pd.Series:
        marked = texts.str.contains(CENSORED)
        times = sheet.numbers(texts.str.replace(CENSORED, "", regex=True))
        seen = _events(sheet, texts, marked, event) if event else ~marked
        return pd.Series(signed_times(times.to_numpy(), seen.to_numpy()), texts.index, name=texts.name).where(
            times >= 0
        )

    return CellFormat(parse, "a time that is not negative, or one such as >200 for a case still without the event")


def _events(sheet: Sheet, times: pd.Series, marked: pd.Series, event: str) -> pd.Series:
    texts = named_column(sheet, event, f"the `event` of {times.name}")
    if not sheet.column_named(event):
        return ~marked
    seen = yes_or_no(texts)
    has_time, has_event = (each.index.isin(known(each).index) for each in (times, texts))
    sheet.add_faults(texts[has_event & seen.isna()], f"must be {YES_OR_NO.allowed}")
    sheet.add_faults(times[marked & (seen == 1)], f"is censored, but {texts.name} says that the event was seen")
    sheet.add_faults(
        times[has_time & ~has_event & ~marked], f"needs {texts.name} to say whether the event was seen at that time"
    )
    # Leaving these out would drop the very patients who had no event.
    sheet.add_faults(
        texts[~has_time & seen.notna()],
        f"needs a time in {times.name}: that of the event, or of the last follow-up. Empty both if neither is known",
    )
    return seen == 1
