"""Reading the covariates of videos that are to be analysed."""

from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import pandas as pd

from surgest.cohort.dictionary.description import Dictionary
from surgest.cohort.tables.clinical_table import ClinicalTable, known
from surgest.cohort.tables.columns import category_labels, measurements, yes_or_no
from surgest.cohort.tables.study_table import read_plain_sheet
from surgest.core.errors import InputError, raise_faults
from surgest.core.names import folded


def read_covariates(
    path: Path, levels: Mapping[str, Sequence[str]], videos: Sequence[Path], dictionary: Dictionary
) -> dict[Path, dict[str, Any]]:
    """Return each video's covariates, from the row whose `case_id` or `video` has its name.

    A number has no `levels`. The `dictionary` is that of the model's cohort.
    """
    if not levels:
        raise InputError(f"{path}: is not needed, since the outcome model takes no covariates")
    sheet = read_plain_sheet(path, dictionary)
    raise_faults(sheet.faults)
    files = sheet.cells.get("video", sheet.cells["case_id"])
    names = pd.concat([sheet.cells["case_id"], files.map(_stem)]).map(folded)
    rows = {video: names.index[names == folded(_stem(video))].unique() for video in videos}
    for video, matches in rows.items():
        if len(matches) != 1:
            raise InputError(
                f"{path}: {len(matches)} rows have {_stem(video)!r} as their case_id or video, and one must"
            )
    wanted = sorted({matches[0] for matches in rows.values()})
    sheet.cells = sheet.cells.loc[wanted]
    columns = {name: known(sheet.column(name, "the outcome model")) for name in levels}
    table = pd.DataFrame({name: _values(sheet, texts, levels[name]) for name, texts in columns.items()}, wanted)
    raise_faults(sheet.faults)
    return {video: table.loc[matches[0]].to_dict() for video, matches in rows.items()}


def _stem(file: Path | str) -> str:
    # A Windows path is split at either kind of slash.
    return PureWindowsPath(str(file).removesuffix(".gz")).stem


def _values(sheet: ClinicalTable, texts: pd.Series, levels: Sequence[str]) -> pd.Series:
    if not levels:
        values = measurements(sheet, texts).fillna(yes_or_no(texts))
        sheet.add_faults(texts[values.isna()], "is no number, as it was in the model's cohort")
        return values
    answers = yes_or_no(texts)
    texts = category_labels(sheet, texts)
    by_name = {folded(level): level for level in levels}
    values = texts.map(folded).map(by_name.get).fillna(answers.map({1: "yes", 0: "no"}).map(by_name.get))
    sheet.add_faults(texts[values.isna()], f"is no category that the model learned from: {', '.join(levels)}")
    return values
