"""Timeline CSV: `start_s,end_s,label`, with `case_id` first for several cases and `confidence` if predicted.

A last column `origin` says who made each timeline. Without it, the confidences say.
"""

from collections.abc import Mapping

import pandas as pd

from surgest.core.timeline import Gesture, Origin, Timeline, joint_origin
from surgest.storage.user_files.sheets import to_csv


def timelines_from_table(table: pd.DataFrame) -> dict[str, Timeline]:
    gestures: dict[str, list[Gesture]] = {}
    origins: dict[str, set[Origin]] = {}
    names = ("case_id", "start_s", "end_s", "label", "confidence", "origin")
    columns = (table[name].tolist() if name in table else [None] * len(table) for name in names)
    for case_id, start_s, end_s, label, confidence, origin in zip(*columns, strict=True):
        gesture = Gesture(start_s, end_s, label, None if pd.isna(confidence) else confidence)
        gestures.setdefault(case_id, []).append(gesture)
        origins.setdefault(case_id, set()).add(origin)
    return {
        case_id: Timeline(each, origin=joint_origin(origins[case_id]) if "origin" in table else None)
        for case_id, each in gestures.items()
    }


def timelines_to_table(timelines: Mapping[str, Timeline], with_origins: bool = False) -> pd.DataFrame:
    types = {"case_id": "str", "start_s": float, "end_s": float, "label": "str", "confidence": float}
    rows = [
        (case_id, gesture.start_s, gesture.end_s, gesture.label, gesture.confidence)
        for case_id, timeline in timelines.items()
        for gesture in timeline
    ]
    table = pd.DataFrame(rows, columns=list(types)).astype(types)
    if with_origins:
        table["origin"] = table["case_id"].map(lambda case_id: timelines[case_id].origin).astype("str")
    return table if table["confidence"].notna().any() else table.drop(columns="confidence")


def timeline_csv(timeline: Timeline, with_origin: bool = False) -> str:
    """Return one case's timeline as CSV text."""
    return to_csv(timelines_to_table({"": timeline}, with_origin).drop(columns="case_id"), decimals=6)
