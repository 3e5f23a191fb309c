"""The other names that people give to a table's columns. If passed over, `patient_id` or `held_out` spoils a study."""

import re
from collections.abc import Collection
from difflib import get_close_matches

from surgest.cohort.tables.clinical_table import ClinicalTable, known
from surgest.cohort.tables.columns import yes_or_no
from surgest.core.errors import Fault
from surgest.storage.user_files.sheets import Sheet, header_key

_ID = "(id|identifier|no|nr|num|number|#|code|key)"
_FILE = "(s|file|files|filename|path|filepath)"
# By column, patterns for a header without spaces and marks. An earlier one is preferred.
SYNONYMS = {
    "patient": (
        f"(patient|pt|pat)(study)?{_ID}",
        "patients|pid|mrn|patientmrn|(medicalrecord|nhs)(no|number)",
        "patientname",
    ),
    "holdout": ("(is)?(held|hold)out(set|case)?|(is|in)?testset|istest",),
    "surgeon": (f"surgeon{_ID}|surgeons|surgeonname|(primary|operating)surgeon",),
    "site": (f"(site|hospital|centre|center|institution)(id|code|name)?|(site|centre|center){_ID}",),
    "video": (f"video{_FILE}",),
    "annotation": (f"annotation{_FILE}",),
    "second_annotation": (f"secondannotation{_FILE}|annotation2",),
    "model_labelled": ("modellabeled",),
    "window": ("windows|timewindow",),
}
# These may name the patient, but in a study of training they name the surgeon.
MAY_BE_PATIENTS = re.compile(f"(subject|participant|person|hospital){_ID}|subject|participant")
MAY_HOLD_OUT = re.compile("(data)?(set|split)|subset|partition|traintest(split)?")
HELD_OUT_CELL = r"(?i)test(ing)?( set)?|h[eo]ld[ _-]?out"
MIN_LIKENESS = 0.8


def read_synonyms(table: ClinicalTable, wanted: Collection[str], taken: Collection[str] = ()) -> dict[str, str]:
    """Fill each wanted column that is absent or empty from the one that the dictionary gives that type, or a synonym.

    A synonym that is `taken` for something else is passed over. Returns the source of each column that was filled,
    which stays too, since a setting may name it.
    """
    taken_keys = set(map(header_key, taken))
    free = [column for column in table.cells if header_key(column) not in taken_keys]
    synonyms = {}
    for name in (name for name in wanted if name not in table.cells or (table.cells[name] == "").all()):
        described = [each for each, column in table.dictionary.columns.items() if column.type == name]
        fitting = (each for pattern in SYNONYMS.get(name, ()) for each in free if re.fullmatch(pattern, _key(each)))
        if column := next(
            (each for each in (*filter(None, map(table.find, described)), *fitting) if each != name), None
        ):
            table.cells[name], synonyms[name] = table.labelled(column), column
            table.notes.append(f"The column {column!r} is read as `{name}`.")
    return synonyms


def doubtful_columns(sheet: ClinicalTable, wanted: Collection[str], taken: Collection[str]) -> list[Fault]:
    """Return a fault for each column that has no role, and that may be meant for a wanted one which is absent."""
    taken_keys = set(map(header_key, (*wanted, *taken)))
    return [
        Fault(
            sheet.name,
            None,
            f"the column {column!r} is not read, but may be meant for `{name}`. If so, call it {name!r}"
            f"{' and fill it with yes and no' if name == 'holdout' else ''}; if not, call it 'other {column}'",
        )
        for name in wanted
        if name not in sheet.cells
        for column in sheet.own_columns
        if header_key(column) not in taken_keys and not sheet.description(column).type and _may_be(sheet, column, name)
    ]


def _may_be(sheet: Sheet, column: str, name: str) -> bool:
    key = _key(column)
    is_misspelt = abs(len(key) - len(_key(name))) < 2 and get_close_matches(key, [_key(name)], cutoff=MIN_LIKENESS)
    if not (is_misspelt or MAY_BE_PATIENTS.fullmatch(key) or MAY_HOLD_OUT.fullmatch(key)):
        return False
    cells = known(sheet.cells[column])
    if name == "patient":
        # Values that never repeat, or that follow the surgeon, would change no fold.
        surgeons = sheet.cells.reindex(columns=["surgeon"], fill_value="")["surgeon"][cells.index]
        matters = cells.duplicated().any() and not cells.nunique() == surgeons.nunique() == (cells + surgeons).nunique()
        return bool((is_misspelt or MAY_BE_PATIENTS.fullmatch(key)) and matters and yes_or_no(cells).hasnans)
    if name == "holdout" and MAY_HOLD_OUT.fullmatch(key):
        return bool(cells.str.fullmatch(HELD_OUT_CELL).any())
    return bool(is_misspelt and len(cells))


def _key(column: str) -> str:
    return header_key(column).replace(".", "")
