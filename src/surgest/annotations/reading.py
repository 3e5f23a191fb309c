"""From any annotation file to rows of gestures, and to timelines."""

import json
import logging
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from surgest.annotations.formats.registry import read_marks
from surgest.annotations.marks import NOTHING, TEXT, Marks
from surgest.annotations.overlaps import by_priority, with_overlaps
from surgest.annotations.selection import chosen_tracks, with_modifiers
from surgest.annotations.source import ReadingSettings, Source
from surgest.annotations.timeline_csv import timelines_from_table
from surgest.annotations.timing import in_seconds, on_recordings_clock
from surgest.annotations.window import END_SLACK_S
from surgest.core.errors import Fault, raise_faults
from surgest.core.limits import MAX_HOURS, MAX_LABEL_LENGTH, MAX_LABELS
from surgest.core.names import folded
from surgest.core.taxonomy import Spellings, Taxonomy
from surgest.core.timeline import TIME_TOLERANCE_S, Timeline
from surgest.core.wording import counted

logger = logging.getLogger(__name__)

MANY_UNKNOWN = 3
NEGATIVE_START = "starts at {start_s:g} s, before the recording does"
BACKWARDS = "ends at {end_s:g} s, which is not after its start at {start_s:g} s"
OVERLAP = (
    "starts at {start_s:g} s, before the gesture in row {previous_row:.0f} ends at {previous_end_s:g} s; "
    "mend that, or give the taxonomy a `priority`"
)
TOO_LATE = f"ends at {{end_s:g}} s, and the limit is {MAX_HOURS} hours{{hint}}"


class Gestures(NamedTuple):
    # The marks in time order, with `file`, their overlaps, and the `complaint` about a label that is not known.
    rows: pd.DataFrame
    faults: list[Fault]
    notes: list[str]


def gestures_of(
    source: Source, marks: Marks, table: pd.DataFrame, spellings: Spellings | None, priority: Sequence[str]
) -> Gestures:
    """Return the gestures among `table`, which is all or some of the marks. Times and labels are not yet checked."""
    table, faults, notes = chosen_tracks(source, table), list(marks.faults), list(marks.notes)
    if left_out := Counter(filter(None, table["left_out"].tolist())):
        notes += [
            f"{source.name}: left out: {counted(count, kind)}"
            for kind, count in left_out.most_common()
            if kind != NOTHING
        ]
        table = table[table["left_out"] == ""]
    if table.empty and not faults:
        raise source.error("holds no gestures" + "".join(note.replace(f"{source.name}:", ";") for note in notes))
    table = timed(source, marks, table, notes)
    faults += [Fault(source.name, None, doubt) for doubt in _doubts_of_unit(source, marks, table)]
    table = with_modifiers(source, table, spellings, notes)
    if table.empty and not faults:
        raise source.error("holds no gestures in the case's video")

    tidied = {text: " ".join(unicodedata.normalize("NFC", text).split()) for text in set(table["label"].tolist())}
    if (count := len(set(tidied.values()))) > MAX_LABELS:
        raise source.error(f"has {count} different labels, and the limit is {MAX_LABELS}")
    flaws = {text: _flaw(tidy) for text, tidy in tidied.items()}
    problems = [
        problem or flaws[text] for problem, text in zip(table["problem"].tolist(), table["label"].tolist(), strict=True)
    ]
    if any(problems):
        faults += [Fault(source.name, row, cause) for row, cause in zip(table["row"], problems, strict=True) if cause]
        table = table[[not cause for cause in problems]]
    typed = [tidied[text] for text in table["label"].tolist()]
    if spellings:
        labels = {text: spellings.label(text) for text in set(typed)}
    else:
        labels = _commonest_spellings(typed) if marks.typed else {text: text for text in set(typed)}
        notes += [
            f"{source.name}: {text!r} is taken to be {label!r}" for text, label in labels.items() if text != label
        ]
    complaints = {text: spellings.complaint(text) for text, label in labels.items() if spellings and not label}
    rows = table.assign(
        file=source.name,
        case_id=pd.array([unicodedata.normalize("NFC", each) for each in table["case_id"].tolist()], TEXT),
        label=pd.array([labels[text] or text for text in typed], TEXT),
        complaint=pd.array([complaints.get(text) for text in typed], TEXT),
    )
    return Gestures(with_overlaps(by_priority(rows, priority)), faults, notes)


def timed(source: Source, marks: Marks, table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Return some of the marks' table in seconds from the recording's first picture."""
    last = table["end_s"].max()
    if marks.counted and len(table):
        table = in_seconds(source, table, marks.counted, notes)
    last_s, video_end_s = table["end_s"].max(), source.video_end_s
    table = on_recordings_clock(source, marks, table, notes)
    if video_end_s and marks.row_length and last > 0:
        overrun_s = table["end_s"] - video_end_s
        ends_with_video = (overrun_s > 0) & (overrun_s <= marks.row_length * last_s / last + END_SLACK_S)
        table = table.assign(end_s=table["end_s"].mask(ends_with_video, video_end_s))
        table = table[~(ends_with_video & (table["start_s"] >= video_end_s))]
    notes += [f"{source.name}: {doubt}" for doubt in _doubts_of_unit(source, marks, table)]
    return table


def _doubts_of_unit(source: Source, marks: Marks, table: pd.DataFrame) -> list[str]:
    """Return a message if bare numbers may be minutes.

    For gestures that is a fault. A track's few events may well all come early.
    """
    if not marks.unit_assumed or table.empty:
        return []
    if not _may_be_minutes(table, source.video_end_s and min(source.video_end_s, source.window_end_s)):
        return []
    of_video = f" of a video of {source.video_end_s:.0f} s" if source.video_end_s else ""
    return [
        f"its labels end at {table['end_s'].max():g} s{of_video}. If its times are minutes and seconds, as 1.30 for "
        f"1:30, or minutes, set {source.option('unit')} to mm.ss or to min; if they are seconds, set it to s"
    ]


def _may_be_minutes(table: pd.DataFrame, video_end_s: float | None) -> bool:
    if video_end_s:
        return bool(table["end_s"].max() * 60 < 1.5 * video_end_s)
    hundredths = (np.union1d(table["start_s"], table["end_s"]) % 1 * 100).round(4)
    looks_so = (hundredths % 1 == 0).all() and (hundredths < 60).all() and np.count_nonzero(hundredths % 10) >= 3
    return bool(looks_so and (table["end_s"] - table["start_s"]).median() < 1)


def unit_hint(source: Source, marks: Marks, end_s: float, video_end_s: float) -> str:
    """Return the end of a message about times that run past their video."""
    if marks.counted:
        return f"; is the frame rate ({source.option('fps')}) right?"
    likely = ["frames", "ms"] if end_s / video_end_s < 200 else ["ms", "frames"]
    if end_s > 5 * video_end_s:
        return f"; if its numbers are {' or '.join(likely)}, say so in the header or with {source.option('unit')}"
    return "; is it of this video?"


def checked_gestures(source: Source, taxonomy: Taxonomy | None = None) -> pd.DataFrame:
    """Return a file's gestures in the file's order, or raise an InputError that lists its faults."""
    marks, video_end_s = read_marks(source), source.video_end_s
    spellings, priority = (taxonomy.spellings(), taxonomy.priority) if taxonomy else (None, ())
    rows, faults, notes = gestures_of(source, marks, marks.table, spellings, priority)
    last_s, too_late = MAX_HOURS * 3600.0, TOO_LATE
    if video_end_s:
        last_s, too_late = video_end_s, f"ends at {{end_s:g}} s, but the video at {video_end_s:.1f} s{{hint}}"
    hint = unit_hint(source, marks, rows["end_s"].max(), video_end_s or 3600)
    for broken, cause in (
        (rows["complaint"].notna(), "{complaint}"),
        (rows["start_s"] < 0, NEGATIVE_START),
        (rows["end_s"] <= rows["start_s"], BACKWARDS),
        (rows["overlap_s"] > TIME_TOLERANCE_S, OVERLAP),
        (rows["end_s"] > last_s + END_SLACK_S, too_late),
    ):
        faults += [
            Fault(source.name, row["row"], cause.format(**row, hint=hint)) for row in rows[broken].to_dict("records")
        ]
    raise_faults(faults, drafted_taxonomy(rows))
    for note in notes:
        logger.warning("%s", note)
    return rows.sort_values("row", kind="stable")


def read_timeline(path: Path, settings: ReadingSettings) -> Timeline:
    """Return the timeline of a file that holds just one."""
    (timeline,) = timelines_from_table(checked_gestures(Source(path, settings))).values()
    return timeline


def drafted_taxonomy(rows: pd.DataFrame) -> str:
    """Return advice with a taxonomy of these labels, if so many are unknown that the taxonomy may be the wrong one."""
    if rows["label"][rows["complaint"].notna()].nunique() < MANY_UNKNOWN:
        return ""
    labels = sorted(set(_commonest_spellings(rows["label"]).values()), key=str)
    gestures = json.dumps(dict(zip(labels, labels, strict=True)), ensure_ascii=False)
    return f"If those labels are right, use this line in params.yaml:\n  taxonomy: {{labels: {gestures}}}"


def _flaw(label: str) -> str:
    if len(label) > MAX_LABEL_LENGTH:
        return f"its label is longer than {MAX_LABEL_LENGTH} letters"
    if any(unicodedata.category(letter) in ("Cc", "Cs") or letter in "\ufffe\uffff" for letter in label):
        return f"the label {label!r} holds a control character"
    return "" if label else "label is empty"


def _commonest_spellings(typed: Iterable[str]) -> dict[str, str | None]:
    first: dict[str, str] = {}
    return {text: first.setdefault(folded(text), text) for text, _ in Counter(typed).most_common()}
