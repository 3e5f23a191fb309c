"""Reading and checking the case table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from surgest.annotations.track_settings import TrackSettings
from surgest.annotations.window import named_phases, parse_window
from surgest.cohort.paths import PathFinder
from surgest.cohort.rules import Checker, are_equal, is_not_empty, is_not_null, is_null, is_unique
from surgest.cohort.surgeons import ALLOW_SIMILAR, similar_name_faults
from surgest.cohort.tables.columns import (
    MEAN_SKILL,
    NO_NAME,
    NUMBER,
    YES_OR_NO,
    CellFormat,
    covariate,
    identities,
    known,
    mean_rating,
    named_column,
    numbers_or_categories,
    similar_patient_faults,
)
from surgest.cohort.tables.synonyms import doubtful_columns, read_synonyms, synonym_notes
from surgest.core.errors import Fault, InputError
from surgest.core.names import folded
from surgest.core.taxonomy import Taxonomy
from surgest.sensors.settings import SensorTableSettings
from surgest.storage.user_files.sheets import NOT_KNOWN, Sheet, read_sheet

REQUIRED = ("case_id", "site", "surgeon")
FILES = ("video", "annotation", "second_annotation")
RECORDS = ("sensors", "tracks")
OFFSETS = ("sensors_offset_s", "sensors_offset", "sensor_offset_s", "sensor_offset")
FILE_NAME = r'\.[A-Za-z]\w{1,4}"?\s*(?:\||$)'
WAIVERS = ("allow_cut_short", "allow_other_video", "allow_same_gestures", "allow_sensors_offset", ALLOW_SIMILAR)
FLAGS = ("holdout", "simulated", *WAIVERS)
OPTIONAL = (*FILES, *FLAGS, "track", "second_track", "model_labelled", "task", "window", "patient")


@dataclass(frozen=True)
class NamedColumns:
    """The columns to which params.yaml gives a role."""

    outcomes: Mapping[str, CellFormat]
    split_by: str = "surgeon"
    covariates: Sequence[str] = ()
    attributes: Sequence[str] = ()
    # One column, or one for each rater.
    skill: str | Sequence[str] | None = None
    style_by: str | None = None
    # With these, the columns `phases`, `phases_track` and `out_of_body` are read. A cohort may have its own so named.
    phases: Taxonomy | None = None
    out_of_body: bool = False
    # With these, so are the columns of the same names.
    sensors: SensorTableSettings | None = None
    tracks: TrackSettings | None = None


@dataclass
class CaseTable:
    """Tables indexed by the file's rows. In `cases`, `unit` is the value that folds are split by."""

    cases: pd.DataFrame
    # The outcomes, the covariates and the attributes, under those names.
    by_role: dict[str, pd.DataFrame]
    # A column for each of several raters.
    ratings: pd.DataFrame
    faults: list[Fault]
    notes: list[str]

    def only(self, case_id: str | None) -> "CaseTable":
        """Return the table with just this case and its faults, or the whole if none is named."""
        if case_id is None:
            return self
        rows = self.cases.index[self.cases["case_id"] == case_id]
        by_role = {role: table.loc[rows] for role, table in self.by_role.items()}
        faults = [fault for fault in self.faults if fault.row in rows]
        return CaseTable(self.cases.loc[rows], by_role, self.ratings.loc[rows], faults, [])


def read_case_sheet(path: Path) -> tuple[Sheet, dict[str, str]]:
    """Return the case table's cells, and the synonym from which each of our columns was read, where it had one."""
    sheet = read_sheet(path, REQUIRED, OPTIONAL)
    return sheet, read_synonyms(sheet, ("surgeon", *OPTIONAL))


def read_case_table(path: Path, named: NamedColumns, checker: Checker) -> CaseTable:
    sheet, synonyms = read_case_sheet(path)
    if sheet.cells.empty and not sheet.faults:
        raise InputError(f"{path}: lists no cases")
    notes, taken = synonym_notes(synonyms), [*REQUIRED, *RECORDS, *synonyms.values()]
    cases = identities(sheet.cells.reindex(columns=[*REQUIRED, *OPTIONAL], fill_value="").astype("str"), notes)
    cases = cases.assign(file=sheet.name, row=cases.index, folded_id=cases["case_id"].map(folded))

    def column(name: str, param: str) -> pd.Series:
        taken.append(name)
        return named_column(sheet, name, f"`{param}` in params.yaml")

    unit = column("case_id" if named.split_by == "case" else named.split_by, "split.by")
    cases["unit"] = (cases["surgeon"] if unit.name == "surgeon" else unit).map(folded)
    cases["style_unit"] = column(named.style_by, "split.style_by").map(folded) if named.style_by else ""
    raters = [named.skill] if isinstance(named.skill, str) else named.skill or []
    ratings = pd.DataFrame(
        {name: _typed(sheet, column(name, "skill"), NUMBER, checker) for name in raters}, cases.index
    )
    cases["skill"], has_raters = mean_rating(ratings), not isinstance(named.skill, str | None)
    has_phases = named.phases is not None
    wanted = {"phases": has_phases, "phases_track": has_phases, "out_of_body": has_phases or named.out_of_body}
    for name, is_read in wanted.items():
        cases[name] = sheet.cells.get((is_read and sheet.column_named(name)) or "", cases["window"].str[:0])
    cases["out_of_body"] = known(cases["out_of_body"]).reindex(cases.index, fill_value="")
    cases["is_excerpt"] = cases["window"] != ""
    cases["step"], cases["window_problem"] = _steps_and_problems(cases, named.phases)
    cases["window"] = cases["window"].mask(cases["step"].astype(bool), "")

    rules = [is_not_empty(column, cause=f"{column} is empty") for column in ("case_id", "site")]
    rules.append(is_null("window_problem", cause="{window_problem}"))
    sheet.faults += checker.faults(cases, rules)
    unique = is_unique("folded_id", cause="case_id {case_id!r} is not unique")
    sheet.faults += checker.faults(cases[cases["case_id"] != ""], [unique])

    finder = PathFinder(path.parent)
    for name in (*FILES, "phases"):
        cases[name] = (
            known(cases[name], NOT_KNOWN + NO_NAME)
            .map(finder.as_on_disk)
            .reindex(cases.index, fill_value="")
            .astype("str")
        )
    for name in RECORDS:
        cases[name] = _record_files(sheet, name, getattr(named, name) is not None, finder, notes)
    cases["sensors_offset_s"] = _offsets_s(sheet, checker) if cases["sensors"].any() else 0.0
    sent = sheet.cells.get(sheet.column_named("timeline") or "", cases["video"].str[:0])
    cases["timeline"] = known(sent, NOT_KNOWN + NO_NAME).reindex(cases.index, fill_value="")
    lone = cases["second_annotation"][(cases["second_annotation"] != "") & (cases["annotation"] == "")]
    sheet.add_faults(lone, "has no first `annotation` to be compared with")
    # Left empty, the annotation file says.
    cases["model_labelled"] = _typed(sheet, cases["model_labelled"], YES_OR_NO, checker)
    for flag in FLAGS:
        cases[flag] = _typed(sheet, cases[flag], YES_OR_NO, checker) == 1
    sheet.faults += similar_name_faults(cases, sheet.name) + similar_patient_faults(cases["patient"], sheet.name)
    cases["patient_held_out"] = cases.groupby("patient")["holdout"].transform("any")
    whole_patients = are_equal(
        "holdout", "patient_held_out", cause="patient {patient!r} has a held-out case, so this one must be held out too"
    )
    sheet.faults += checker.faults(cases[cases["patient"] != ""], [whole_patients])

    by_role = {
        "outcomes": {
            name: cases["skill"]
            if has_raters and name == MEAN_SKILL
            else _typed(sheet, column(written_as.column or name, "outcomes"), written_as, checker)
            for name, written_as in named.outcomes.items()
        },
        "covariates": {name: covariate(sheet, column(name, "covariates"), notes) for name in named.covariates},
        "attributes": {
            name: numbers_or_categories(sheet, column(name, "attributes"), notes) for name in named.attributes
        },
    }
    sheet.faults += doubtful_columns(sheet, OPTIONAL, taken)
    tables = {role: pd.DataFrame(columns, index=cases.index) for role, columns in by_role.items()}
    return CaseTable(cases, tables, ratings if has_raters else ratings[[]], sheet.faults, list(dict.fromkeys(notes)))


def file_columns(sheet: Sheet) -> list[str]:
    """Return the table's columns that may name videos, annotations, phases, sensor tables or tracks."""
    return list(filter(None, map(sheet.column_named, (*FILES, "phases", *RECORDS))))


def _record_files(sheet: Sheet, name: str, is_read: bool, finder: PathFinder, notes: list[str]) -> pd.Series:
    """Return the paths in a column of sensors or tracks. A column that names no files means something else."""
    empty = sheet.cells["case_id"].str[:0]
    cells = known(sheet.cells.get(sheet.column_named(name) or "", empty), NOT_KNOWN + NO_NAME)
    if not cells.str.contains(FILE_NAME).any():
        return empty
    if not is_read:
        notes.append(f"The column `{name}` is not read. If it is meant to be, put `{name}: {{}}` in params.yaml.")
        return empty
    return cells.map(finder.as_on_disk).reindex(empty.index, fill_value="").astype("str")


def _offsets_s(sheet: Sheet, checker: Checker) -> pd.Series | float:
    column = next(filter(None, map(sheet.column_named, OFFSETS)), None)
    return _typed(sheet, sheet.cells[column], NUMBER, checker).fillna(0) if column else 0.0


def _typed(sheet: Sheet, texts: pd.Series, written_as: CellFormat, checker: Checker) -> pd.Series:
    """Return a column as numbers, with NaN where it is not known. A cell that cannot be read becomes a fault."""
    values, allowed = written_as.parse(sheet, texts), written_as.allowed
    cells = pd.DataFrame({"file": sheet.name, "row": texts.index, "name": texts.name, "text": texts, "value": values})
    rule = is_not_null("value", cause=f"{{name}} must be {allowed} (got {{text!r}})")
    sheet.faults += checker.faults(cells.loc[known(texts).index], [rule])
    return values


def _steps_and_problems(cases: pd.DataFrame, phases: Taxonomy | None) -> tuple[pd.Series, pd.Series]:
    """Return for each case the phases that its window names, and what is wrong with its times, if anything."""
    rows: list[tuple[tuple[str, ...], str | None]] = []
    for window, outside in zip(cases["window"], cases["out_of_body"], strict=True):
        column = ""
        try:
            if not (step := named_phases(window, phases)):
                parse_window(window)
            column = "out_of_body: "
            parse_window("" if outside.lower() == "none" else outside)
            rows.append((step, None))
        except InputError as error:
            rows.append(((), f"{column}{error}"))
    table = pd.DataFrame(rows, cases.index, ["step", "problem"], object)
    return table["step"], table["problem"]
