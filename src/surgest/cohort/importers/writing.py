"""Writing the cases that an importer has found."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from surgest.annotations.timeline_csv import timeline_csv
from surgest.core.parallel import progress
from surgest.core.timeline import Timeline
from surgest.storage.sheets import to_csv


class FoundCase(NamedTuple):
    # Its row of the case table, without `video` and `annotation`.
    row: dict[str, str]
    timeline: Timeline | None
    videos: Sequence[Path] = ()


def write_cases(raw: Path, cases: Sequence[FoundCase]) -> None:
    rows = []
    for row, timeline, videos in progress(cases, "Importing cases"):
        case_id = row["case_id"]
        parts = [f"_{number}" for number in range(1, len(videos) + 1)] if len(videos) != 1 else [""]
        copies = [f"videos/{case_id}{part}{video.suffix}" for part, video in zip(parts, videos, strict=True)]
        for video, copy in zip(videos, copies, strict=True):
            (raw / "videos").mkdir(exist_ok=True)
            shutil.copyfile(video, raw / copy)
        annotation = f"annotations/{case_id}.csv" if timeline else ""
        if timeline:
            (raw / "annotations").mkdir(exist_ok=True)
            (raw / annotation).write_text(timeline_csv(timeline), encoding="utf-8")
        rows.append({**row, "video": "|".join(copies), "annotation": annotation})
    (raw / "cases.csv").write_text(to_csv(pd.DataFrame(rows)), encoding="utf-8")
