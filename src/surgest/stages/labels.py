"""Put every annotated video's labels on the time grid, in one table for each site."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.annotations.window import parse_window
from surgest.core.errors import InputError
from surgest.core.grid import UNLABELLED, gesture_numbers, label_indices, window_samples
from surgest.core.timeline import Timeline
from surgest.storage.hashing import hash_values
from surgest.workspace.digests import digest_of, write_digest
from surgest.workspace.params import Params
from surgest.workspace.paths import Workspace, mark_folder, table_for
from surgest.workspace.tables.records import recordings

SCHEMA = pa.schema(
    {
        "site": "string",
        "case_id": "string",
        "sample": "int64",
        "time_s": "double",
        "label": "string",
        "gesture": "int64",
    }
)


def run(workspace: Workspace) -> None:
    timelines = timelines_from_table(pd.read_parquet(workspace.annotations))
    videos = recordings(workspace).merge(pd.read_parquet(workspace.cases, columns=["case_id", "site"]))
    mark_folder(workspace.labels)
    digests = []
    for site, site_videos in videos[videos["annotated"]].groupby("site"):
        with pq.ParquetWriter(table_for(workspace.labels, site), SCHEMA) as writer:
            for video in site_videos.itertuples():
                table = _on_grid(video, timelines[video.case_id], workspace.params)
                # One row group for each case, so that neither this stage nor a reader holds a whole site's rows.
                writer.write_table(pa.Table.from_pandas(table, SCHEMA), row_group_size=len(table))
                digests += [] if video.holdout else [digest_of(table, [video.case_id])]
    write_digest(workspace, "labels", hash_values(digests))


def _on_grid(video: Any, timeline: Timeline, params: Params) -> pd.DataFrame:
    rate_hz, labels = params.rate_hz, params.taxonomy.gestures
    samples = window_samples(parse_window(video.window), video.duration_s, rate_hz)
    indices = label_indices(timeline, labels, samples, rate_hz)
    if np.all(indices == UNLABELLED):
        raise InputError(f"case {video.case_id!r}: no gesture holds a sample at {rate_hz:g} a second")
    label = pd.Series(pd.Categorical.from_codes(indices, labels), dtype="str")
    columns = {"site": video.site, "case_id": video.case_id, "sample": samples, "time_s": samples / rate_hz}
    return pd.DataFrame({**columns, "label": label, "gesture": gesture_numbers(timeline, samples, rate_hz)})
