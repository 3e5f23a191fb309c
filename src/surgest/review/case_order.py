"""The order in which cases were done, for a surgeon's trend."""

import re
from collections.abc import Sequence
from pathlib import Path

from surgest.cohort.case_table import OPTIONAL, REQUIRED
from surgest.cohort.paths import case_table_in
from surgest.storage.sheets import read_sheet

# Only year first: 03/04/2025 is two different days.
DATE = r"^(\d{4}-\d\d-\d\d)"


def case_order(raw: Path, case_ids: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """By the case table's `date` if every case has one, and then with the dates; else by the numbers in their ids."""
    dates: dict[str, str] = {}
    if (path := case_table_in(raw)) and (
        column := (sheet := read_sheet(path, REQUIRED, OPTIONAL)).column_named("date")
    ):
        given = sheet.cells[column].str.extract(DATE)[0].set_axis(sheet.cells["case_id"].str.normalize("NFC")).dropna()
        dates = given.to_dict() if set(case_ids) <= set(given.index) else {}
    return sorted(case_ids, key=lambda each: (dates.get(each), re.sub(r"\d+", lambda n: n[0].zfill(20), each))), dates
