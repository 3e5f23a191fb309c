"""A label for each frame: a frame with its phase, labels or tools, as in Cholec80, or MS-TCN's label alone."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from surgest.annotations.formats.interface import Format
from surgest.annotations.formats.spreadsheet import time_values
from surgest.annotations.headers import TimeColumn, label_columns, owner_columns, time_columns
from surgest.annotations.marks import FrameCount, Marks, table_of
from surgest.annotations.source import Source
from surgest.core.errors import Fault, raise_faults
from surgest.core.names import folded
from surgest.storage.user_files.sheets import Grid, Sheet, find_headers, header_key, sheet_below

FRAME = re.compile("frames?(id|no|nr|number|index|idx)?")
CHOLEC80_HEADER = re.compile(r"(?i)frames?[\t,; ]+(phase|step|label|gesture|action)s?")
CHOLEC80_LINE = re.compile(r"(\d{1,12})(?:\s*[\t,;]\s*| +)([^\t,;]+)")
# Such lines do not say in what unit their times are, or from what first frame, so the user must name their format.
TWO_TIMES_AND_A_LABEL = r"\d[\d.:]*[\s,;|]+\d[\d.:]*[\s,;|]+\S.*"


def _is_cholec80(source: Source) -> bool:
    has_frames = source.mostly_matches(CHOLEC80_LINE) and not _has_repeated_lines(source)
    has_header = bool(CHOLEC80_HEADER.fullmatch(source.first_lines[0]))
    is_plain = (has_header or has_frames) and not source.mostly_matches(TWO_TIMES_AND_A_LABEL)
    return is_plain or bool(_tables(source))


def _tables(source: Source) -> list[tuple[Grid, int]]:
    """Return the table that has a frame and several columns of labels, or one for each tool, if there is one."""

    def is_header(cells: list[str]) -> bool:
        names = list(filter(None, cells))
        is_wide = len(names) > 2 or (len(names) == 2 and not CHOLEC80_HEADER.fullmatch(",".join(names)))
        return (
            is_wide and len(_frame_columns(names)) == 1 and not (owner_columns(names) or time_columns(names, "start"))
        )

    return find_headers(source.grids, is_header)


def _frame_columns(headers: Iterable[str]) -> list[str]:
    return [header for header in headers if FRAME.fullmatch(header_key(header))]


def _is_lines(source: Source) -> bool:
    are_labels = source.mostly_matches(r"[^\x00-\x1f,;`{}]+") and not source.mostly_matches(TWO_TIMES_AND_A_LABEL)
    return are_labels and (_has_repeated_lines(source) or source.mostly_matches(r"\S+"))


def _has_repeated_lines(source: Source) -> bool:
    """Return whether lines repeat, as numbered labels such as `1 peel` do, and frame numbers do not."""
    return 2 * len(set(source.first_lines)) <= len(source.first_lines)


def read_cholec80(source: Source) -> Marks:
    """Read rows of a frame and a phase. Some copies keep only every 25th frame, so a row lasts for the usual step."""
    if tables := _tables(source):
        return _read_table(source, sheet_below(*tables[0]))
    rows = [
        (row, line) for row, line in enumerate(source.lines, start=1) if line and not CHOLEC80_HEADER.fullmatch(line)
    ]
    parsed = [(row, match[1], match[2]) for row, line in rows if (match := CHOLEC80_LINE.fullmatch(line))]
    if len(parsed) < len(rows):
        bad = ((row, line) for row, line in rows if not CHOLEC80_LINE.fullmatch(line))
        raise_faults(Fault(source.name, row, f"expected a frame and a label (got {line[:80]!r})") for row, line in bad)
    table = pd.DataFrame(parsed, columns=["row", "frame", "label"]).astype({"frame": int}).sort_values("frame")
    twice = table["frame"].duplicated(keep="last")
    raise_faults(Fault(source.name, row, "its frame appears twice") for row in table["row"][twice])
    runs, usual = held_labels(source, table)
    return Marks(runs, counted=FrameCount(numbered=True, complete=True), row_length=usual)


def _read_table(source: Source, sheet: Sheet) -> Marks:
    """Read a row for each frame. A column of labels is a track, and one of ones and zeros is a label."""
    if sheet.cells.empty:
        raise source.error("has a header, but no frames")
    (first,) = _frame_columns(sheet.cells)
    names = [name for name in sheet.cells if name != first]
    frames = time_values(sheet, TimeColumn(first, "frames", False), "frames")
    sheet.add_faults(sheet.cells[first][frames.duplicated() & frames.notna()], "appears twice")
    raise_faults(sheet.faults)
    parts, usual, asked = [table_of([])], 1.0, set(map(folded, source.settings.track))
    for name in names:
        texts, lane = sheet.cells[name], name
        if not label_columns([name]) and texts.str.fullmatch(r"([01]([.,]0+)?)?").all():
            texts, lane = texts.str[:1].map({"1": name}).fillna(""), name if asked else ""
        elif not label_columns([name]) and folded(name) not in asked and sheet.numbers(texts).notna().mean() > 0.5:
            if asked:
                continue
            raise source.error(
                f"{name!r} holds numbers, and neither labels nor ones and zeros. A table of detections needs a column "
                f"`label`; a column of labels is chosen with {source.option('track')}"
            )
        runs, usual = held_labels(source, pd.DataFrame({"row": texts.index, "frame": frames, "label": texts}))
        parts.append(runs.assign(lane=lane))
    table = table_of(pd.concat(parts, ignore_index=True))
    return Marks(table, counted=FrameCount(numbered=True, complete=True), row_length=usual)


def held_labels(source: Source, table: pd.DataFrame, shortest: int = 1) -> tuple[pd.DataFrame, float]:
    """Return the marks that a table of `row`, `frame` and `label` gives, and the usual step between its frames."""
    frames = table["frame"].drop_duplicates().sort_values()
    steps = frames.diff().shift(-1).set_axis(pd.Index(frames))
    usual = steps.median() if len(frames) > 1 else shortest
    # Rows that list only the changes have no usual step, and no end.
    if len(frames) > 1 and (steps.dropna() - usual).abs().le(1).mean() < 0.8 and usual != shortest:
        raise source.error(
            "its frames are not evenly spaced, so their ends are unknown; give a start and an end for each gesture"
        )
    table = table.sort_values(["label", "frame"])
    ends = table["frame"] + table["frame"].map(steps.where(steps <= usual + 1, usual))
    runs = _runs(table["row"].tolist(), table["frame"].to_numpy(), ends.to_numpy(), table["label"].tolist())
    return runs.sort_values("start_s", ignore_index=True), usual


def read_lines(source: Source) -> Marks:
    """Read a line for each frame. An empty line is a frame with no label."""
    frames = np.arange(len(source.lines))
    why = "has a label for each frame, and no times"
    return Marks(
        _runs((frames + 1).tolist(), frames, frames + 1, source.lines),
        counted=FrameCount(of_video=False, why=why, complete=True),
    )


def _runs(rows: Sequence[int], starts: np.ndarray, ends: np.ndarray, labels: Sequence[str]) -> pd.DataFrame:
    table = pd.DataFrame({"row": rows, "start_s": starts, "end_s": ends, "label": pd.Series(labels, dtype="str")})
    run = ((table["label"] != table["label"].shift()) | (table["start_s"] != table["end_s"].shift())).cumsum()
    runs = table.groupby(run).agg({"row": "first", "start_s": "first", "end_s": "last", "label": "first"})
    return table_of(runs[runs["label"] != ""])


CHOLEC80 = Format("Cholec80", {"text": _is_cholec80}, read_cholec80)
LINES = Format("a label on each line", {"text": _is_lines}, read_lines)
