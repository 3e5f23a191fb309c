"""Reading any table of cases, features and an outcome, for `surgest outcomes`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from surgest.cohort.splits import with_groups
from surgest.cohort.surgeons import ALLOW_SIMILAR, check_shared_operations, similar_name_faults
from surgest.cohort.tables.columns import (
    YES_OR_NO,
    CellFormat,
    covariate,
    identities,
    known,
    named_column,
    similar_patient_faults,
    yes_or_no,
)
from surgest.cohort.tables.outcome_cells import CENSORED, timed
from surgest.cohort.tables.synonyms import doubtful_columns, read_synonyms, synonym_notes
from surgest.core.errors import Fault, InputError, raise_faults
from surgest.core.names import folded
from surgest.core.timeline import LANDMARK_COLUMN, ORIGIN_COLUMN, WHOLE_LENGTH_COLUMN
from surgest.core.wording import counted, listed
from surgest.storage.user_files.sheets import Sheet, read_sheet

# The case table's own columns, none of which is a feature.
OPTIONAL = (
    "site",
    "surgeon",
    "patient",
    "holdout",
    "simulated",
    "video",
    "annotation",
    "task",
    "window",
    ALLOW_SIMILAR,
)
# These decide the folds, and so are also read under their other names.
GROUPING = ("site", "surgeon", "patient", "holdout")
LENGTHS = ("span_s", "duration_sum", "length_s", "duration_s", "length", "duration")
# An outcome with no larger number may be grades.
HIGHEST_GRADE = 10
# A cell such as `12 s`, `5%` or `1 200` is meant as a feature, so it must not be passed over as text.
DECORATED_NUMBER = re.compile(
    r"-?\d[\d.,]*([%°$€£]|[mc]?m|m?s|min|m[lL]|kg|\s[^:]+)|-?[$€£]\s?\d[\d.,]*|\d+(,\d+)+\.\d+"
)
# Such a column would let a model know who operated, or how the table was sorted.
ID_COLUMN = re.compile(
    r"(?P<of>surgeon|site|patient|hospital|centre|center|case|record|row|study)[ _.-]?(id|no\.?|nr\.?|number|code|name)"
    r"|hospital|centre|center|id|mrn|index|row|unnamed: \d+"
)
SUMMARY_CAUSE = "seems to sum up the other rows, and is no case; delete the row"
SUMMARY_WORDS = re.compile(
    r"((grand|sub|column|overall|group) ?)?(totals?|sums?|means?|averages?|avg|median|overall|std ?dev|stdev"
    r"|standard deviation|variance|minimum|maximum|all cases|summe|gesamt|mittelwert|moyenne|promedio|totaal|totale)"
    r"( [^\W\d_].*)?|.* (total|mean|average)"
)
# These may be someone's initials, so they count only where no surgeon is named.
SHORT_SUMMARY_WORDS = ("sd", "std", "sem", "iqr", "min", "max", "n", "all", "count", "range")
MIN_ROWS, MIN_COLUMNS, MIN_SHARE = 6, 2, 0.8


class StudyTable(NamedTuple):
    """A table of cases, features and an outcome. Everything is indexed by case id."""

    values: pd.Series
    # The kind of outcome that its cells were read as.
    kind: str
    # The cases that are not held out.
    cases: pd.DataFrame
    features: pd.DataFrame
    covariates: pd.DataFrame
    # The feature that is the case's length, if there is one.
    length: str | None
    # For a table of first seconds: how many, and the lengths of the whole cases.
    landmark: tuple[float, pd.Series] | None
    # Notes on how the table was read.
    notes: list[str]


def read_study_table(
    path: Path,
    outcome: str,
    covariates: Sequence[str],
    ignore: Sequence[str],
    length: str | None,
    stated: tuple[str, CellFormat] | None = None,
    event: str | None = None,
) -> StudyTable:
    """Read a table in which every column of numbers that has no other role is a feature.

    Unless the kind of outcome is `stated`, its cells tell it.
    """
    sheet, notes = read_sheet(path, ["case_id"], OPTIONAL), list[str]()
    if sheet.cells.empty and not sheet.faults:
        raise InputError(f"{path}: lists no cases")
    named = [outcome, *covariates, *ignore, *filter(None, (length, event))]
    synonyms = read_synonyms(sheet, GROUPING, named)
    notes += synonym_notes(synonyms)
    sheet.faults += doubtful_columns(sheet, GROUPING, [*named, *synonyms.values()])
    cases = read_cases(sheet, notes)
    outcome_texts = named_column(sheet, outcome, "--outcome")
    if not stated and len(marked := outcome_texts[outcome_texts.str.contains(CENSORED)]):
        if sheet.numbers(outcome_texts.str.replace(CENSORED, "", regex=True)).max() <= HIGHEST_GRADE:
            raise InputError(
                f"{path}: in {outcome_texts.name!r}, {marked.iloc[0]!r} may be the highest grade or a censored time; "
                "give the grades with --levels, or for a time give --horizon or --event"
            )
        stated = "time_to_event", timed(None)
        notes.append(f"Cells such as >200 are censored, so {outcome_texts.name} is studied as a time to an event.")
    values, kind = _stated_outcome(sheet, outcome_texts, *stated) if stated else _outcome(sheet, outcome_texts)
    of_outcome = [values.name, *([sheet.column_named(event)] if event else [])]
    clinical = [covariate(sheet, named_column(sheet, name, "--covariate"), notes) for name in dict.fromkeys(covariates)]
    if both := [column.name for column in clinical if column.name in of_outcome]:
        raise InputError(f"{both[0]!r} cannot be both the outcome and a covariate")
    ignored = [named_column(sheet, name, "--ignore") for name in ignore]
    origins = sheet.cells.drop(columns=[column.name for column in ignored], errors="ignore").get(ORIGIN_COLUMN)
    if origins is not None and len(mixed := sorted(set(known(origins)))) > 1:
        cause = f"mixes timelines of several origins ({', '.join(mixed)}); keep one, or --ignore {ORIGIN_COLUMN}"
        sheet.faults.append(Fault(sheet.name, None, cause))
    taken = ["case_id", *OPTIONAL, *synonyms.values(), *of_outcome, *(column.name for column in (*clinical, *ignored))]
    features = _features(sheet, _without_ids(sheet, sheet.cells.drop(columns=taken, errors="ignore"), notes), notes)
    of_landmark = features.reindex(columns=[LANDMARK_COLUMN, WHOLE_LENGTH_COLUMN])
    features, landmarks_s = features.drop(columns=of_landmark.columns, errors="ignore"), of_landmark.iloc[:, 0].dropna()
    if landmarks_s.nunique() > 1 or 0 < len(landmarks_s) < of_landmark.iloc[:, 1].count():
        raise InputError(f"{path}: {LANDMARK_COLUMN} differs between its rows; make them all with one --first-s")
    length = named_column(sheet, length, "--length").name if length else None
    numbers = pd.concat([features, values], axis="columns", ignore_index=True)
    raise_faults(sheet.faults + _computed_summaries(sheet, cases["case_id"], numbers))

    check_shared_operations(cases[~cases["holdout"]])
    if features.empty:
        raise InputError(f"{path}: has no column of numbers to take as a feature")
    if length and length not in features:
        raise InputError(f"{path}: --length must name one of the features (got {length!r})")
    length = length or next((name for name in map(sheet.column_named, LENGTHS) if name in features), None)
    if not length and landmarks_s.empty:
        notes.append("No column holds the case's length, so length alone is not tried; name one with --length.")
    if len(empty := cases["case_id"][features.isna().all(axis="columns") & of_landmark.iloc[:, 1].isna()]):
        notes.append(f"Left out for having no feature, as an unfamiliar video has none: {listed(empty)}.")
    if held_out := cases["holdout"].sum():
        notes.append(f"{counted(held_out, 'case is', 'cases are')} held out of all training and all figures.")
    ids = pd.Index(cases["case_id"])
    return StudyTable(
        values.set_axis(ids),
        kind,
        cases.set_index("case_id").query("not holdout"),
        features.set_axis(ids).dropna(how="all"),
        pd.DataFrame({column.name: column for column in clinical}, cases.index).set_axis(ids),
        length,
        (landmarks_s.iloc[0], of_landmark.iloc[:, 1].set_axis(ids)) if len(landmarks_s) else None,
        notes,
    )


def read_cases(sheet: Sheet, notes: list[str]) -> pd.DataFrame:
    """Return a plain table's cases with their groups. What is wrong with them goes to the sheet's faults."""
    cases = identities(sheet.cells.reindex(columns=["case_id", *OPTIONAL], fill_value="").astype("str"), notes)
    ids = cases["case_id"]
    sheet.add_faults(ids[ids == ""], "is empty")
    sheet.add_faults(ids[(ids != "") & ids.map(folded).duplicated(keep=False)], "is not unique")
    sheet.faults += _named_as_summaries(sheet, cases)
    for flag in ("holdout", "simulated", ALLOW_SIMILAR):
        given = known(cases[flag])
        sheet.add_faults(given[yes_or_no(given).isna()], f"must be {YES_OR_NO.allowed}")
        cases[flag] = yes_or_no(cases[flag]) == 1
    sheet.faults += similar_name_faults(cases, sheet.name) + similar_patient_faults(cases["patient"], sheet.name)
    cases = cases.drop(columns=ALLOW_SIMILAR)
    sites = cases["site"].replace("", "not given")
    return with_groups(cases.assign(site=sites, unit=cases["surgeon"], video_files=[()] * len(cases)))


def _stated_outcome(sheet: Sheet, texts: pd.Series, kind: str, written_as: CellFormat) -> tuple[pd.Series, str]:
    values, given = written_as.parse(sheet, texts), known(texts)
    sheet.add_faults(given[values[given.index].isna()], f"must be {written_as.allowed}")
    return values.rename(texts.name), kind


def _outcome(sheet: Sheet, texts: pd.Series) -> tuple[pd.Series, str]:
    given = known(texts)
    numbers = sheet.numbers(given)
    answers = yes_or_no(given).fillna(numbers[numbers.isin([0, 1])])
    # Zeros and ones with a code for the unknown, such as 99, are no scale.
    others = numbers[answers.isna()]
    coded = answers.nunique() == 2 and others.nunique() == 1 and (others.abs() >= 9).all()
    if answers.notna().all() or coded or (answers.count() > numbers.count() and numbers.nunique() <= 2):
        sheet.add_faults(given[answers.isna()], f"must be {YES_OR_NO.allowed}")
        return answers.reindex(texts.index), "binary"
    if not numbers.count() or (numbers.nunique() == 2 and numbers.notna().all()):
        examples = " and ".join(map(repr, given.unique()[:2]))
        cause = (
            f"the outcome {texts.name!r} holds {examples}; write a binary one as yes and no (1 and 0), and give the "
            "order of grades with --levels"
        )
        sheet.faults.append(Fault(sheet.name, None, cause))
    else:
        sheet.add_faults(given[numbers.isna()], "is no number; leave it empty if it is not known")
    return numbers.reindex(texts.index), "continuous"


def _without_ids(sheet: Sheet, cells: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    ids = {name: match["of"] for name in cells if (match := ID_COLUMN.fullmatch(folded(name)))}
    for name, role in ids.items():
        if role in OPTIONAL and role not in sheet.cells:
            cause = f"if the column {name!r} says who or where, call it {role!r}; if not, name it with --ignore"
            sheet.faults.append(Fault(sheet.name, None, cause))
    if ids:
        notes.append(f"These columns look like ids, and are not used as features: {', '.join(ids)}.")
    return cells.drop(columns=list(ids))


def _features(sheet: Sheet, cells: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    features, texts = {}, []
    for name, column in cells.items():
        given = known(column)
        numbers = sheet.numbers(given)
        if numbers.count() < len(given) and (answers := yes_or_no(given)).notna().all():
            numbers = answers
        unread = given[numbers.isna()]
        if 2 * (numbers.count() + unread.map(DECORATED_NUMBER.fullmatch).count()) < len(given):
            texts.append(name)
            continue
        if len(unread):
            sheet.add_faults(unread, "is no number; leave it empty if it is not known")
        features[name] = numbers
    if texts:
        notes.append(f"These columns hold text, and are not used as features: {', '.join(texts)}.")
    return pd.DataFrame(features, cells.index)


def _named_as_summaries(sheet: Sheet, cases: pd.DataFrame) -> list[Fault]:
    words = cases["case_id"].map(lambda case_id: " ".join(re.findall(r"\w+", folded(case_id))))
    named = words.map(SUMMARY_WORDS.fullmatch).notna() | (words.isin(SHORT_SUMMARY_WORDS) & (cases["surgeon"] == ""))
    return [
        Fault(sheet.name, row, f"case_id {text!r} {SUMMARY_CAUSE}") for row, text in cases["case_id"][named].items()
    ]


def _computed_summaries(sheet: Sheet, ids: pd.Series, numbers: pd.DataFrame) -> list[Fault]:
    """Return a fault for the first or last row if nearly all its numbers are the sums or the means of the rest."""
    faults = []
    for row in numbers.index[[0, -1]] if len(numbers) >= MIN_ROWS else ():
        values, rest = numbers.loc[row], numbers.drop(index=row)
        spread = rest.std()
        telling = values.notna() & (spread > 0)
        # One mean can be met by chance, so those need one more column.
        for summary, needed in ((rest.sum(), MIN_COLUMNS), (rest.mean(), MIN_COLUMNS + 1)):
            agreeing = (telling & ((values - summary).abs() <= 0.01 * spread)).sum()
            if agreeing >= max(needed, MIN_SHARE * telling.sum()):
                faults.append(Fault(sheet.name, row, f"case_id {ids[row]!r} {SUMMARY_CAUSE}"))
    return faults
