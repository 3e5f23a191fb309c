"""A label for each frame: Cholec80's lines of a frame and a phase, and MS-TCN's lines of a label alone."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from surgest.annotations.formats.interface import Format
from surgest.annotations.marks import FrameCount, Marks, table_of
from surgest.annotations.source import Source
from surgest.core.errors import Fault, raise_faults

CHOLEC80_HEADER = re.compile(r"(?i)frames?[\t,; ]+(phase|step|label|gesture|action)s?")
CHOLEC80_LINE = re.compile(r"(\d{1,12})(?:\s*[\t,;]\s*| +)([^\t,;]+)")
# Such lines do not say in what unit their times are, or from what first frame, so the user must name their format.
TWO_TIMES_AND_A_LABEL = r"\d[\d.:]*[\s,;|]+\d[\d.:]*[\s,;|]+\S.*"


def _is_cholec80(source: Source) -> bool:
    has_frames = source.mostly_matches(CHOLEC80_LINE) and not _has_repeated_lines(source)
    has_header = bool(CHOLEC80_HEADER.fullmatch(source.first_lines[0]))
    return (has_header or has_frames) and not source.mostly_matches(TWO_TIMES_AND_A_LABEL)


def _is_lines(source: Source) -> bool:
    are_labels = source.mostly_matches(r"[^\x00-\x1f,;`{}]+") and not source.mostly_matches(TWO_TIMES_AND_A_LABEL)
    return are_labels and (_has_repeated_lines(source) or source.mostly_matches(r"\S+"))


def _has_repeated_lines(source: Source) -> bool:
    """Return whether lines repeat, as numbered labels such as `1 peel` do, and frame numbers do not."""
    return 2 * len(set(source.first_lines)) <= len(source.first_lines)


def read_cholec80(source: Source) -> Marks:
    """Read rows of a frame and a phase. Some copies keep only every 25th frame, so a row lasts for the usual step."""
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
