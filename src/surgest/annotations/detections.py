"""A table with a row for each thing seen: a time or a frame, a label, and perhaps a box and a score."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from surgest.annotations.formats.spreadsheet import time_values
from surgest.annotations.headers import UNITS, TimeColumn, is_header, label_columns, owner_columns
from surgest.annotations.marks import FrameCount
from surgest.annotations.source import Source, Unit
from surgest.annotations.timing import in_seconds
from surgest.annotations.track_settings import TrackSettings
from surgest.core.errors import raise_faults
from surgest.storage.user_files.long_tables import long_grids
from surgest.storage.user_files.sheets import NOT_KNOWN, Sheet, blocks_below, find_headers, header_key

INSTANT = re.compile(
    rf"(?:time|timestamp|t)(?:in)?({'|'.join(UNITS)})?|(frame)(?:id|no|nr|number|index|idx)?|(seconds)"
)
NAMES = "label", "case_id", "media", "session"
THINGS, SCORES = ("tool", "instrument", "object"), ("score", "confidence", "conf", "probability")
# Each layout of a box, with the weights that give its centre from a pair of its numbers along one axis.
BOXES = {
    ("x1", "y1", "x2", "y2"): (0.5, 0.5),
    ("xmin", "ymin", "xmax", "ymax"): (0.5, 0.5),
    ("left", "top", "right", "bottom"): (0.5, 0.5),
    **{(*corner, *size): (1, 0.5) for corner in ("xy", ("left", "top")) for size in ("wh", ("width", "height"))},
    **{
        (*centre, *size): (1, 0)
        for centre in (("cx", "cy"), ("xcenter", "ycenter"))
        for size in ("wh", ("width", "height"))
    },
}
# Rows with no box or score that lie further apart than this are events, and not the frames of a video.
MAX_STEP_S = 2.0
# Coordinates up to this are shares of the picture.
MAX_SHARE = 1.5


def read_detections(source: Source) -> pd.DataFrame | None:
    """Return the detections by their row in the file, or None if the file is no such table.

    The columns are `start_s`, `label`, `score`, `x`, `y`, `case_id`, `media` and `session`. The label is empty where a
    frame shows nothing.
    """
    if not (tables := find_headers(long_grids(Path(source.name)) or source.grids, has_instants)):
        return None
    if len(tables) > 1:
        raise source.error(f"the sheets {', '.join(grid.worksheet for grid, _ in tables)} all fit; keep one")
    blocks = [_detections(sheet, source.settings.unit) for sheet in blocks_below(*tables[0])]
    names = {name: union_categoricals([block.pop(name) for block in blocks]) for name in NAMES}
    return pd.concat(blocks).assign(**names)


def _detections(sheet: Sheet, stated_unit: Unit | None) -> pd.DataFrame:
    (instant, unit), label = _instants(list(sheet.cells))[0], _labels(list(sheet.cells))[0]
    unit, owners = unit or stated_unit or "s", owner_columns(list(sheet.cells))
    names = {role: sheet.cells[owners[role]] if role in owners else "" for role in ("case_id", "media")}
    labels = sheet.cells[label].mask(sheet.cells[label].str.lower().isin((*NOT_KNOWN, "none", "-")), "")
    table = pd.DataFrame(
        {
            "start_s": time_values(sheet, TimeColumn(instant, unit, False), unit),
            "label": labels,
            **names,
            **_measures(sheet),
        }
    )
    raise_faults(sheet.faults)
    table = table.assign(case_id=table["case_id"].mask(table["case_id"] == "", table["media"]), session="")
    table.attrs = {"counts_frames": unit == "frames", "names_events": header_key(label).startswith("event")}
    # As text, these columns would take more memory than all the numbers.
    return table.astype(dict.fromkeys(NAMES, "str")).astype(dict.fromkeys(NAMES, "category"))


def detected_pieces(source: Source, table: pd.DataFrame, settings: TrackSettings, notes: list[str]) -> pd.DataFrame:
    """Return one case's detections as pieces of about a second. Each detection lasts until the next frame."""
    step = _step(table["start_s"])
    table, names_events = table.assign(end_s=table["start_s"] + step), table.attrs["names_events"]
    if table.attrs["counts_frames"]:
        table = in_seconds(source, table, FrameCount(numbered=True), notes)
    extent = pd.DataFrame({"label": [""], "start_s": table["start_s"].min(), "end_s": table["end_s"].max()})
    is_sparse = not (table["end_s"] - table["start_s"]).median() <= MAX_STEP_S
    if names_events or (is_sparse and table[["score", "x"]].isna().all(axis=None)):
        notes += [] if names_events else [f"{source.name}: its rows lie far apart, so they are read as point events"]
        events = table.loc[table["label"] != "", ["label", "start_s"]].astype({"label": "str"})
        return events.assign(end_s=events["start_s"], is_event=True)
    if np.isnan(step):
        raise source.error("has detections at one instant only, so how long they last is unknown")
    is_seen = (table["label"] != "") & ~(table["score"] < settings.min_score)
    # Taking one label at a time saves memory.
    parts, entries = [], 0
    for label in sorted(table["label"][is_seen].unique()) or [""]:
        detections = table.loc[is_seen & (table["label"] == label), ["start_s", "end_s", "x", "y"]]
        pieces = _pieces(detections, settings.max_gap_s)
        parts.append(pieces.assign(label=label, entry=pieces["entry"] + entries))
        entries += pieces["entry"].nunique()
    return pd.concat([*parts, extent], ignore_index=True).assign(is_event=False)


def in_picture_widths(
    table: pd.DataFrame, size: tuple[int, int] | None, width: int | None
) -> tuple[pd.DataFrame, bool]:
    """Return the table in picture widths, and whether its boxes had to stay in pixels. `size` is that of the video."""
    if not table[["x", "y"]].max(axis=None) > MAX_SHARE:
        return table.assign(y=table["y"] * (size[1] / size[0] if size else 1)), False
    known = width or (size and size[0])
    return table.assign(x=table["x"] / (known or 1), y=table["y"] / (known or 1)), not known


def _pieces(seen: pd.DataFrame, max_gap_s: float) -> pd.DataFrame:
    frames = seen.groupby("start_s").agg(
        end_s=("end_s", "max"), x=("x", "first"), y=("y", "first"), boxes=("end_s", "size")
    )
    frames = frames.reset_index()
    gaps_s = frames["start_s"] - frames["end_s"].shift()
    entry = (~(gaps_s <= max_gap_s + (frames["end_s"] - frames["start_s"]) / 2)).cumsum()
    frames["end_s"] = frames.groupby(entry)["start_s"].shift(-1).fillna(frames["end_s"])
    # Two boxes with one label cannot be told apart, so no step to or from such a frame counts.
    steps = frames[["x", "y"]].where(frames["boxes"] == 1).groupby(entry).diff(-1)
    frames["path"] = np.hypot(steps["x"], steps["y"]).fillna(0).where(frames["x"].notna())
    pieces = frames.groupby([entry.rename("entry"), frames["start_s"].floordiv(1).rename("second")])
    joined = pieces.agg(start_s=("start_s", "min"), end_s=("end_s", "max"))
    return joined.assign(path=pieces["path"].sum(min_count=1)).reset_index()


def _step(instants: pd.Series) -> float:
    """Return the usual step between the frames that were looked at. A frame that shows nothing may have no row."""
    steps = np.diff(np.unique(instants))
    return float(steps[steps < 1.5 * np.quantile(steps, 0.25, method="lower")].mean()) if len(steps) else np.nan


def _measures(sheet: Sheet) -> dict[str, pd.Series | float]:
    def numbers(name: str) -> pd.Series:
        texts = sheet.cells[sheet.column_named(name)]
        values = sheet.numbers(texts)
        sheet.add_faults(texts[values.isna() & ~texts.str.lower().isin(NOT_KNOWN)], "is no number")
        return values

    measures: dict[str, pd.Series | float] = dict.fromkeys(("score", "x", "y"), np.nan)
    if column := next(filter(None, map(sheet.column_named, SCORES)), None):
        measures["score"] = scores = numbers(column)
        sheet.add_faults(sheet.cells[column][(scores < 0) | (scores > 1)], "is not a score from 0 to 1")
    if box := next((each for each in BOXES if all(map(sheet.column_named, each))), None):
        for axis, (first, second) in zip("xy", (box[::2], box[1::2]), strict=True):
            measures[axis] = BOXES[box][0] * numbers(first) + BOXES[box][1] * numbers(second)
    return measures


def has_instants(cells: Sequence[str]) -> bool:
    # BORIS's table of events has a time and a label too.
    is_boris = {"status", "behaviortype"} & set(map(header_key, cells))
    return bool(_instants(cells) and _labels(cells)) and not (is_header(cells) or is_boris)


def _instants(cells: Sequence[str]) -> list[tuple[str, Unit | None]]:
    """Return the columns of instants, each with its unit if it states one. A time comes before a frame."""
    matches = ((cell, INSTANT.fullmatch(header_key(cell))) for cell in cells)
    columns = [(cell, UNITS.get(match[1] or match[2] or match[3])) for cell, match in matches if match]
    return sorted(columns, key=lambda column: column[1] == "frames")


def _labels(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells if header_key(cell).removesuffix("name") in THINGS] or label_columns(cells)
