"""Gestures that overlap: finding them, and letting a taxonomy's priority decide between them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from surgest.core.timeline import TIME_TOLERANCE_S


def with_overlaps(rows: pd.DataFrame) -> pd.DataFrame:
    """In time order, with the earlier row of its case that ends latest: `previous` is that row's index."""
    rows = rows.sort_values("start_s", kind="stable")
    case = rows["case_id"]
    ends_s = rows["end_s"].where(rows["end_s"] > rows["start_s"], float("-inf"))
    latest_end_s = ends_s.groupby(case).cummax()
    previous = rows.index.to_series().where(ends_s == latest_end_s).groupby(case).ffill().groupby(case).shift()
    previous_end_s = latest_end_s.groupby(case).shift()
    return rows.assign(
        previous=previous,
        previous_row=previous.map(rows["row"]),
        previous_end_s=previous_end_s,
        overlap_s=(previous_end_s - rows["start_s"]).clip(lower=0),
    )


def by_priority(rows: pd.DataFrame, priority: Sequence[str]) -> pd.DataFrame:
    """Cut out of each gesture the time of any whose label comes earlier in `priority`. Unlisted labels come last."""
    sound = (rows["end_s"] > rows["start_s"]).to_numpy()
    if not priority or not sound.any():
        return rows
    ranks = rows["label"].map({label: rank for rank, label in enumerate(priority)}).fillna(len(priority))
    parts = [rows[~sound]]
    for _, case in rows[sound].groupby("case_id"):
        for rank, own in case.groupby(ranks):
            parts.append(_outside(own, case[ranks[case.index] < rank]))
    return pd.concat(parts, ignore_index=True)


def _outside(rows: pd.DataFrame, above: pd.DataFrame) -> pd.DataFrame:
    above = above.sort_values("start_s")
    free_starts_s, free_ends_s = np.append(-np.inf, above["end_s"].cummax()), np.append(above["start_s"], np.inf)
    firsts, stops = (
        np.searchsorted(free_ends_s, rows["start_s"], "right"),
        np.searchsorted(free_starts_s, rows["end_s"]),
    )
    counts = np.maximum(stops - firsts, 0)
    free = np.arange(counts.sum()) + np.repeat(firsts - (counts.cumsum() - counts), counts)
    pieces = rows.loc[rows.index.repeat(counts)].reset_index(drop=True)
    pieces["start_s"] = np.maximum(pieces["start_s"], free_starts_s[free])
    pieces["end_s"] = np.minimum(pieces["end_s"], free_ends_s[free])
    return pieces[pieces["end_s"] - pieces["start_s"] > TIME_TOLERANCE_S]
