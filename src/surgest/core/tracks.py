"""A case's further tracks, which may overlap: hands, instruments in view, and point events."""

import pandas as pd

# A row is a piece of an `entry`, which is one unbroken occurrence of its label. A point event ends where it starts.
# `path` is how far the label's box moved in the piece, or NaN. `origin` says who made the row, as of a timeline.
# A row with no label says where a label was looked for: the one under `rated` or, if that is empty too, any.
COLUMNS = {
    **{"label": "str", "start_s": float, "end_s": float, "entry": int, "is_event": bool, "path": float},
    **{"origin": "str", "rated": "str"},
}


def track_table(rows: pd.DataFrame | None = None) -> pd.DataFrame:
    table = (pd.DataFrame() if rows is None else rows).reindex(columns=list(COLUMNS)).astype(COLUMNS)
    return table.fillna({"origin": "person", "rated": ""}).reset_index(drop=True)
