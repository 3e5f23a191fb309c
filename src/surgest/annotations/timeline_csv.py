"""Timeline CSV: `start_s,end_s,label`, with `case_id` first for several cases and `confidence` last if predicted."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from surgest.errors import Fault, InputError, raise_faults
from surgest.storage.sheets import read_sheet, to_csv
from surgest.taxonomy import Taxonomy
from surgest.timeline import TIME_TOLERANCE_S, Gesture, Timeline

NEGATIVE_START = "starts at {start_s:g} s, before the recording does"
BACKWARDS = "ends at {end_s:g} s, which is not after its start at {start_s:g} s"
OVERLAP = "starts at {start_s:g} s, before the gesture in row {previous_row:.0f} ends at {previous_end_s:g} s"


def read_rows(path: Path) -> tuple[pd.DataFrame, list[Fault]]:
    """A file's rows as typed, in time order within each case, and the faults of cells that could not be read.

    Columns: file, row, start_s, end_s, label, confidence, case_id if the file has it, and for the earlier
    row that ends latest: previous_row, previous_end_s and overlap_s.
    """
    sheet = read_sheet(path, ["start_s", "end_s", "label"], ["case_id", "confidence"])
    cells = sheet.cells
    if cells.empty and not sheet.faults:
        raise InputError(f"{sheet.name}: holds no gestures")
    names = {column: texts.str.normalize("NFC") for column, texts in cells.filter(["case_id", "label"]).items()}
    rows = pd.DataFrame(names).assign(
        file=sheet.name,
        start_s=sheet.seconds("start_s"),
        end_s=sheet.seconds("end_s"),
        confidence=sheet.numbers(cells["confidence"]) if "confidence" in cells else float("nan"),
    )
    for column, texts in names.items():
        sheet.faults += [Fault(sheet.name, row, f"{column} is empty") for row in texts.index[texts == ""]]
    rows = rows.reset_index().sort_values("start_s", kind="stable")

    case = rows["case_id"] if "case_id" in rows else rows["file"]
    ends_s = rows["end_s"].where(rows["end_s"] > rows["start_s"], float("-inf"))
    latest_end_s = ends_s.groupby(case).cummax()
    rows["previous_end_s"] = latest_end_s.groupby(case).shift()
    rows["previous_row"] = rows["row"].where(ends_s == latest_end_s).groupby(case).ffill().groupby(case).shift()
    rows["overlap_s"] = (rows["previous_end_s"] - rows["start_s"]).clip(lower=0)
    return rows, sheet.faults


def read_timelines(path: Path | str, taxonomy: Taxonomy | None = None) -> dict[str, Timeline]:
    """The timelines in a CSV file by case id, which is the file's stem if it has no such column.

    With a taxonomy, aliases become labels and any other label is an error.
    """
    rows, faults = read_rows(Path(path))
    for broken, cause in (
        (rows["start_s"] < 0, NEGATIVE_START),
        (rows["end_s"] <= rows["start_s"], BACKWARDS),
        (rows["overlap_s"] > TIME_TOLERANCE_S, OVERLAP),
    ):
        faults += [Fault(str(path), row["row"], cause.format(**row)) for row in rows[broken].to_dict("records")]
    if taxonomy is not None:
        spellings = taxonomy.spellings()
        typed = rows["label"]
        rows["label"] = typed.map(spellings.label)
        faults += [
            Fault(str(path), row, spellings.complaint(text))
            for row, text, label in zip(rows["row"], typed, rows["label"], strict=True)
            if text and pd.isna(label)
        ]
    raise_faults(faults)
    if "case_id" not in rows:
        rows["case_id"] = Path(path).stem
    return timelines_from_table(rows.sort_values("row"))


def read_timeline_pair(
    first: Path, second: Path, taxonomy: Taxonomy | None
) -> tuple[dict[str, Timeline], dict[str, Timeline]]:
    """Two files to compare. Where each holds one case and either has no id, they are the same case."""
    one, other = read_timelines(first, taxonomy), read_timelines(second, taxonomy)
    if len(one) == len(other) == 1 and (first.stem in one or second.stem in other):
        other = dict(zip(one, other.values(), strict=True))
    return one, other


def timelines_from_table(table: pd.DataFrame) -> dict[str, Timeline]:
    gestures: dict[str, list[Gesture]] = {}
    columns = table.reindex(columns=["case_id", "start_s", "end_s", "label", "confidence"])
    for case_id, start_s, end_s, label, confidence in columns.itertuples(index=False):
        gesture = Gesture(start_s, end_s, label, None if pd.isna(confidence) else confidence)
        gestures.setdefault(case_id, []).append(gesture)
    return {case_id: Timeline(each) for case_id, each in gestures.items()}


def timelines_to_table(timelines: Mapping[str, Timeline]) -> pd.DataFrame:
    types = {"case_id": "str", "start_s": float, "end_s": float, "label": "str", "confidence": float}
    rows = [
        (case_id, gesture.start_s, gesture.end_s, gesture.label, gesture.confidence)
        for case_id, timeline in timelines.items()
        for gesture in timeline
    ]
    table = pd.DataFrame(rows, columns=list(types)).astype(types)
    return table if table["confidence"].notna().any() else table.drop(columns="confidence")


def timeline_csv(timeline: Timeline) -> str:
    """One case's timeline as CSV text."""
    return to_csv(timelines_to_table({"": timeline}).drop(columns="case_id"), decimals=6)
