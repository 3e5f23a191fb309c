"""A case's further tracks, which may overlap: hands, instruments in view, and point events."""

import pandas as pd

# A row is a piece of an `entry`, which is one unbroken occurrence of its label. A point event ends where it starts.
# `path` is how far the label's box moved in the piece, or NaN. A row with no label says how far a file was looked at.
COLUMNS = {"label": "str", "start_s": float, "end_s": float, "entry": int, "is_event": bool, "path": float}


def track_table(rows: pd.DataFrame | None = None) -> pd.DataFrame:
    table = pd.DataFrame() if rows is None else rows
    return table.reindex(columns=list(COLUMNS)).astype(COLUMNS).reset_index(drop=True)
