"""The order in which cases were done, for a surgeon's trend."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from surgest.cohort.paths import case_table_in
from surgest.cohort.tables.case_table import OPTIONAL, REQUIRED
from surgest.core.errors import InputError
from surgest.storage.user_files.sheets import read_sheet

logger = logging.getLogger(__name__)

DATE_FORMATS = ("%Y-%m-%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%d-%b-%Y")
# A zone is dropped, since the trend shows the theatre's own clock.
TIME_OF_DAY = r"^(.*?)(?:[T ]+(\d{1,2}):(\d\d)(?::(\d\d))?[.\d]*\s*([AP]M)?\s*(?:Z|UTC|[+-]\d\d:?\d*)?)?$"


def case_order(raw: Path, case_ids: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Return the ids in the order of the case table's `date`, and the dates.

    Unless every case has a date, they go by the numbers in their ids, and no dates are returned.
    """
    dates = {}
    # A run says what is wrong with a table that cannot be read.
    with suppress(InputError):
        dates = _dates(path, case_ids) if (path := case_table_in(raw)) else {}
    return sorted(case_ids, key=lambda each: (dates.get(each), re.sub(r"\d+", lambda n: n[0].zfill(20), each))), dates


def _dates(path: Path, case_ids: Sequence[str]) -> dict[str, str]:
    sheet = read_sheet(path, REQUIRED, OPTIONAL)
    if not (column := sheet.column_named("date")):
        return {}
    given = dict(zip(sheet.cells["case_id"].str.normalize("NFC"), sheet.cells[column], strict=True))
    written = pd.Series([given.get(each, "") for each in case_ids])
    parts = written.str.upper().str.replace(r"^(\d{4})/(\d+)/", r"\1-\2-", regex=True).str.extract(TIME_OF_DAY)
    hours, minutes, seconds = (pd.to_numeric(parts[group]).fillna(0) for group in (1, 2, 3))
    hours = hours.mask(parts[4].notna(), hours % 12 + 12 * (parts[4] == "PM"))
    of_day = pd.to_timedelta(3600 * hours + 60 * minutes + seconds, "s")
    readings = [pd.to_datetime(parts[0], format=each, errors="coerce") + of_day for each in DATE_FORMATS]
    shown = "%Y-%m-%d %H:%M:%S" if of_day.any() else "%Y-%m-%d"
    whole = {tuple(each.dt.strftime(shown)) for each in readings if each.notna().all()}
    if len(whole) == 1:
        return dict(zip(case_ids, whole.pop(), strict=True))
    odd = max(readings, key=pd.Series.count).isna().argmax()
    cause = "could be day first or month first" if whole else f"of {case_ids[odd]!r} is {written[odd]!r}"
    logger.warning("%s: the date %s, so trends go by case id. Write every date as 2025-03-04.", path, cause)
    return {}
