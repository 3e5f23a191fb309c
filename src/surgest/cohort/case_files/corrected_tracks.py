"""A track as a timeline that can be edited, and putting the saved ones in place of what the case's files have."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from surgest.cohort.case_files.corrected import Corrections, origin_of
from surgest.cohort.corrections import track_of
from surgest.core.errors import Fault, InputError
from surgest.core.timeline import (
    TIME_TOLERANCE_S,
    Gesture,
    Origin,
    Span,
    Timeline,
    Window,
    joint_origin,
    window_without,
)
from surgest.core.tracks import track_table

# A point event is edited as a gesture of this length, which is the page's shortest.
INSTANT_S = 0.05


def labels_in(table: pd.DataFrame | None) -> set[str]:
    """Return the labels that a case's table has, or says that someone looked for."""
    return set() if table is None else {*table["label"].unique(), *table["rated"].unique()} - {""}


def track_timeline(table: pd.DataFrame | None, label: str, window: Window) -> Timeline | None:
    """Return a label's entries in the window, with those that overlap as one, or None if it has no row."""
    if table is None or (rows := table[(table["label"] == label) | (table["rated"] == label)]).empty:
        return None
    gestures: list[Gesture] = []
    for start_s, end_s in _entries(rows[rows["label"] == label]).sort_values("start_s").itertuples(index=False):
        if gestures and start_s < gestures[-1].end_s - TIME_TOLERANCE_S:
            earlier = gestures.pop()
            start_s, end_s = earlier.start_s, max(earlier.end_s, end_s)
        gestures.append(Gesture(start_s, end_s, label))
    return Timeline(gestures, origin=joint_origin(rows["origin"])).within(window)


def marks_instants(table: pd.DataFrame | None, label: str) -> bool:
    """Return whether the label has entries, and all of them are point events."""
    return table is not None and set(table["is_event"][table["label"] == label]) == {True}


def corrected_tracks(tables: Mapping[str, pd.DataFrame], corrections: Corrections) -> dict[str, pd.DataFrame]:
    """Return the cases' tracks with each finished save in place of its label. Faults go to those of `corrections`."""
    corrected = dict(tables)
    for kind in sorted({kind for _, kind in corrections.works}):
        if not (label := track_of(kind)):
            continue
        rated = (case_id for case_id, of_kind in corrections.works if of_kind == kind and case_id in tables)
        with_file = {each for each in rated if label in labels_in(tables[each])}
        for work, correction in corrections.counted(kind, with_file):
            original = track_timeline(tables.get(work.case_id), label, correction.window)
            try:
                corrections.check_basis(correction, original)
            except InputError as error:
                corrections.faults.append(Fault(str(work.folder), None, str(error)))
                continue
            table, origin = corrected.get(work.case_id, track_table()), origin_of(work, correction, original)
            corrected[work.case_id] = _with_track(table, label, correction.timeline, correction.window, origin)
    return dict(sorted(corrected.items()))


def _entries(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the start and the end of each entry, by its number."""
    rows = rows.assign(end_s=rows["end_s"].mask(rows["is_event"], rows["start_s"] + INSTANT_S))
    return rows.groupby("entry").agg({"start_s": "min", "end_s": "max"})


def _with_track(table: pd.DataFrame, label: str, timeline: Timeline, window: Window, origin: Origin) -> pd.DataFrame:
    """Return the table with this timeline as the label's entries in the window.

    An entry that was not edited stays as it is. An edited one keeps the path of its box, by its share of the time.
    """
    rows, before = table[table["label"] == label], track_timeline(table, label, window) or Timeline()
    spans = {(each.start_s, each.end_s) for each in timeline}
    edited = [each for each in before if (each.start_s, each.end_s) not in spans]
    entries, outside = _entries(rows), list[Span]()
    is_edited = np.zeros(len(entries), bool)
    for each in edited:
        is_edited |= (entries["start_s"] < each.end_s) & (entries["end_s"] > each.start_s)
    for start_s, end_s in entries[is_edited].itertuples(index=False):
        outside += window_without((Span(start_s, end_s),), window)
    spans -= {(each.start_s, each.end_s) for each in before}
    added = pd.DataFrame(sorted([*spans, *outside]), columns=["start_s", "end_s"], dtype=float)
    added["path"] = [_path_in(rows, *span) for span in added.itertuples(index=False)]
    added["entry"] = np.arange(len(added)) + max(table["entry"], default=0) + 1
    added["is_event"] = marks_instants(table, label)
    added = added.assign(label=label, end_s=added["end_s"].mask(added["is_event"], added["start_s"]))
    looked_at = pd.DataFrame(list(window), columns=["start_s", "end_s"]).assign(
        label="", rated=label, entry=-1, is_event=False
    )
    kept = table[~((table["label"] == label) & table["entry"].isin(entries.index[is_edited]))]
    result = track_table(pd.concat([kept, track_table(added), track_table(looked_at)]))
    result.loc[(result["label"] == label) | (result["rated"] == label), "origin"] = origin
    return result


def _path_in(rows: pd.DataFrame, start_s: float, end_s: float) -> float:
    """Return how far the boxes of these pieces moved between two times, or NaN if none has a box."""
    boxes = rows[rows["path"].notna()]
    shared_s = (np.minimum(boxes["end_s"], end_s) - np.maximum(boxes["start_s"], start_s)).clip(lower=0)
    return float((boxes["path"] * shared_s / (boxes["end_s"] - boxes["start_s"])).sum(min_count=1))
