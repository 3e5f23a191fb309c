"""Put every annotated video's labels on the time grid, in one table for each site."""

import numpy as np
import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.annotations.window import parse_window
from surgest.core.errors import InputError
from surgest.core.grid import UNLABELLED, gesture_numbers, label_indices, samples_in
from surgest.storage.hashing import hash_values
from surgest.workspace.digests import digest_of, write_digest
from surgest.workspace.paths import Workspace, mark_folder, table_for


def run(workspace: Workspace) -> None:
    rate_hz, labels = workspace.params.rate_hz, workspace.params.taxonomy.gestures
    timelines = timelines_from_table(pd.read_parquet(workspace.annotations))
    videos = pd.read_parquet(workspace.videos).merge(pd.read_parquet(workspace.cases, columns=["case_id", "site"]))
    mark_folder(workspace.labels)
    digests = []
    for site, site_videos in videos[videos["annotated"]].groupby("site"):
        tables = []
        for video in site_videos.itertuples():
            spans = samples_in(parse_window(video.window), video.duration_s, rate_hz)
            samples = np.array([sample for span in spans for sample in span], dtype=np.int64)
            indices = label_indices(timelines[video.case_id], labels, samples, rate_hz)
            if np.all(indices == UNLABELLED):
                raise InputError(f"case {video.case_id!r}: no gesture holds a sample at {rate_hz:g} a second")
            label = pd.Series(pd.Categorical.from_codes(indices, labels), dtype="str")
            columns = {"site": site, "case_id": video.case_id, "sample": samples, "time_s": samples / rate_hz}
            numbers = gesture_numbers(timelines[video.case_id], samples, rate_hz)
            tables.append(pd.DataFrame({**columns, "label": label, "gesture": numbers}))
        (table := pd.concat(tables, ignore_index=True)).to_parquet(table_for(workspace.labels, site))
        if len(training := site_videos["case_id"][~site_videos["holdout"]]):
            digests.append(digest_of(table, training))
    write_digest(workspace, "labels", hash_values(digests))
