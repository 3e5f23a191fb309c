"""A case's further tracks, which may overlap: hands, instruments in view, and point events."""

from collections.abc import Collection, Iterable, Mapping

import pandas as pd

from surgest.core.timeline import WHOLE_RECORDING, Span, Window, joined_spans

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


def merged_tracks(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Return one table for several of one case, in which no two of them share an entry."""
    table = pd.concat(dict(enumerate(tables)), names=["part", None]).reset_index(level="part")
    return track_table(table.assign(entry=table.groupby(["part", "entry"]).ngroup()))


def looked_for(table: pd.DataFrame, label: str) -> Window:
    """Return the time in which a case's table says whether a label is present. It is empty if nothing is known."""
    if len(rated := table[table["rated"] == label]):
        return joined_spans(span for span in map(Span, rated["start_s"], rated["end_s"]) if span.end_s > span.start_s)
    has_file = (table["label"].isin(["", label]) & (table["rated"] == "")).any()
    return WHOLE_RECORDING if has_file else ()


def without_labels(table: pd.DataFrame, labels: Collection[str]) -> pd.DataFrame:
    """Return a case's table with nothing known of these labels, each of which is rated for no time at all."""
    if not labels:
        return table
    others = table[~table["label"].isin(labels) & ~table["rated"].isin(labels)]
    unrated = pd.DataFrame({"rated": sorted(labels)}).assign(label="", start_s=0, end_s=0, entry=-1, is_event=False)
    return track_table(pd.concat([others, unrated]))


def rated_only(tables: Iterable[pd.DataFrame]) -> set[str]:
    """Return the labels that no case has from a file of tracks, but only from being rated one by one."""
    rated, in_files = set[str](), set[str]()
    for table in tables:
        rated.update(table["rated"])
        in_files.update(set(table["label"]) - set(table["rated"]))
    return rated - in_files - {""}


def with_unrated(by_case: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Return a cohort's tables, in which a file of other tracks does not pass for the absence of a rated label."""
    labels = rated_only(by_case.values())
    return {case_id: without_labels(table, labels - set(table["rated"])) for case_id, table in sorted(by_case.items())}
