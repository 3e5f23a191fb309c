"""Checking the videos that the case table names, and the table of them."""

import json
from itertools import combinations, product
from pathlib import Path

import pandas as pd

from surgest.annotations.window import parse_window, window_overrun
from surgest.cohort.expectations import Checker, Rule, expect
from surgest.cohort.paths import listed_paths
from surgest.cohort.video_files import VideoFile, VideoInspector
from surgest.errors import Fault, InputError
from surgest.parallel import fan_out
from surgest.storage.hashing import hash_values

COLUMNS = {
    "row": int,
    "case_id": "str",
    "window": "str",
    "parts": "str",
    "content_hash": "str",
    "duration_s": float,
}


def check_videos(
    cases: pd.DataFrame, raw: Path, inspector: VideoInspector, checker: Checker
) -> tuple[pd.DataFrame, list[Fault]]:
    """One row for each case whose parts are all readable. `parts` is JSON: each part's path, hash and info."""

    def inspect(path: str) -> VideoFile | str:
        try:
            return inspector.inspect(raw / path)
        except OSError as error:
            return f"cannot be read ({error.strerror})"
        except InputError as error:
            return str(error).removeprefix(f"{raw / path}: ")

    listed = cases.assign(path=cases["video"].map(listed_paths)).explode("path").dropna(subset="path")
    paths = list(listed["path"].unique())
    found = dict(zip(paths, fan_out(inspect, paths, "Checking videos", "threads"), strict=True))
    listed["problem"] = [found[path] if isinstance(found[path], str) else None for path in listed["path"]]
    readable = Rule(expect.ExpectColumnValuesToBeNull(column="problem"), "video {path}: {problem}")
    faults = checker.faults(listed, [readable])

    rows = []
    for row, case in cases.iterrows():
        parts = [(path, found[path]) for path in listed_paths(case["video"])]
        files = [file for _, file in parts if isinstance(file, VideoFile)]
        if not parts or len(files) < len(parts):
            continue
        described = [{"path": path, **file.model_dump()} for (path, _), file in zip(parts, files, strict=True)]
        content_hash = hash_values(*(file.content_hash for file in files))
        duration_s = sum(file.info.duration_s for file in files)
        rows.append((row, case["case_id"], case["window"], json.dumps(described), content_hash, duration_s))
    videos = pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)

    timed = videos[videos["row"].isin(cases.index[cases["window_problem"].isna()])].assign(file=cases["file"].max())
    timed["overrun"] = [
        window_overrun(parse_window(text), duration_s)
        for text, duration_s in zip(timed["window"], timed["duration_s"], strict=True)
    ]
    timed["twin_row"] = timed["row"].map(_twins(timed))
    rules = [
        Rule(expect.ExpectColumnValuesToBeNull(column="overrun"), "{overrun}"),
        Rule(
            expect.ExpectColumnValuesToBeNull(column="twin_row"),
            "has the same footage as row {twin_row:.0f}, which would be counted twice",
        ),
    ]
    return videos, faults + checker.faults(timed, rules)


def _twins(videos: pd.DataFrame) -> dict[int, int]:
    """Rows that show a stretch of a file that an earlier row shows too, each with that earlier row."""
    uses: dict[str, list[tuple[int, list[tuple[float, float]]]]] = {}
    for row, text, parts in zip(videos["row"], videos["window"], videos["parts"], strict=True):
        offset_s = 0.0
        for part in json.loads(parts):
            length_s = part["info"]["duration_s"]
            spans = [(max(start - offset_s, 0), min(end - offset_s, length_s)) for start, end in parse_window(text)]
            uses.setdefault(part["content_hash"], []).append((row, spans))
            offset_s += length_s
    return {
        later_row: row
        for same_file in uses.values()
        for (row, spans), (later_row, later_spans) in combinations(same_file, 2)
        if any(max(a[0], b[0]) < min(a[1], b[1]) for a, b in product(spans, later_spans))
    }
