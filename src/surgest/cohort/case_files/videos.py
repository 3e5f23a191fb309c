"""Checking the videos that the case table names, and the table of them."""

import json
from collections.abc import Mapping
from itertools import combinations, pairwise, product
from pathlib import Path

import pandas as pd

from surgest.annotations.window import parse_window, window_overrun
from surgest.cohort.paths import PathFinder, listed_paths
from surgest.cohort.recordings import recording_of
from surgest.cohort.rules import Checker, is_null
from surgest.cohort.settings import SiteSettings, settings_of
from surgest.cohort.video_files import VideoFile, VideoInspector
from surgest.core.errors import Fault, InputError
from surgest.runtime.parallel import fan_out
from surgest.storage.hashing import hash_values
from surgest.video.probe import CutShort, held_for

COLUMNS = {
    "row": int,
    "case_id": "str",
    "window": "str",
    "parts": "str",
    "content_hash": "str",
    "duration_s": float,
}


def check_videos(
    cases: pd.DataFrame, raw: Path, sites: Mapping[str, SiteSettings], inspector: VideoInspector, checker: Checker
) -> tuple[pd.DataFrame, list[Fault]]:
    """Return a row for each case whose parts are all readable, and the faults of the others.

    The column `parts` is JSON, with each part's path, hash, info and crop.
    """

    def inspect(job: tuple[str, bool]) -> VideoFile | str:
        path, allow_cut_short = job
        try:
            return inspector.inspect(raw / path, allow_cut_short)
        except OSError as error:
            return f"cannot be read ({error.strerror}){PathFinder(raw).hint(path)}"
        except InputError as error:
            remedy = (
                "; to use what is there, put yes in a column `allow_cut_short`" if isinstance(error, CutShort) else ""
            )
            return str(error).removeprefix(f"{raw / path}: ") + remedy

    listed = cases.assign(path=cases["video"].map(listed_paths)).explode("path").dropna(subset="path")
    jobs = list(zip(listed["path"], listed["allow_cut_short"].tolist(), strict=True))
    distinct = list(dict.fromkeys(jobs))
    inspected = dict(zip(distinct, fan_out(inspect, distinct, "Checking videos", "threads"), strict=True))
    listed["problem"] = [inspected[job] if isinstance(inspected[job], str) else None for job in jobs]
    readable = is_null("problem", cause="video {path}: {problem}")
    faults = checker.faults(listed, [readable])

    rows, overruns = [], {}
    for row, case in cases.iterrows():
        parts = [(path, inspected[path, case["allow_cut_short"]]) for path in listed_paths(case["video"])]
        files = [file for _, file in parts if isinstance(file, VideoFile)]
        if not parts or len(files) < len(parts):
            continue
        on_disk = [(raw / path, file) for (path, _), file in zip(parts, files, strict=True)]
        lost_s = [inspector.lost_between_s(*pair) for pair in pairwise(on_disk)]
        files = [
            file.model_copy(update={"info": held_for(file.info, length_s)})
            for file, length_s in zip(files, [*lost_s, 0], strict=True)
        ]
        crop = settings_of(sites, case["site"]).crop
        described = json.dumps(
            [
                {"path": path, "crop": crop and crop.model_dump(), **file.model_dump()}
                for (path, _), file in zip(parts, files, strict=True)
            ]
        )
        try:
            duration_s = recording_of(described, Path()).duration_s
        except InputError as error:
            faults.append(Fault(case["file"], row, f"video {error}"))
            continue
        if pd.isna(case["window_problem"]):
            overruns[row] = window_overrun(parse_window(case["window"]), duration_s, files[-1].info.cut_short)
        # Lost time moves the later pictures, so what is cached of the recording goes by it too.
        content_hash = hash_values(*(file.content_hash for file in files), *filter(None, lost_s))
        rows.append((row, case["case_id"], case["window"], described, content_hash, duration_s))
    videos = pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)

    timed = videos[videos["row"].isin(overruns)].assign(file=cases["file"].max(), overrun=list(overruns.values()))
    return videos, faults + checker.faults(timed, [is_null("overrun", cause="{overrun}")])


def twin_faults(videos: pd.DataFrame, file: str, checker: Checker) -> list[Fault]:
    """Return a fault for each case that repeats another's footage. Every video's window must be known."""
    once = is_null("twin_row", cause="has the same footage as row {twin_row:.0f}, which would be counted twice")
    return checker.faults(videos.assign(file=file, twin_row=videos["row"].map(_twins(videos))), [once])


def _twins(videos: pd.DataFrame) -> dict[int, int]:
    """Return the rows that show a stretch of a file that an earlier row shows too, each with that earlier row."""
    uses: dict[str, list[tuple[int, list[tuple[float, float]]]]] = {}
    for row, text, parts in zip(videos["row"], videos["window"], videos["parts"], strict=True):
        offset_s = 0.0
        for part in json.loads(parts):
            length_s = part["info"]["duration_s"]
            spans = [(max(start - offset_s, 0), min(end - offset_s, length_s)) for start, end in parse_window(text)]
            uses.setdefault(part["info"]["footage_hash"], []).append((row, spans))
            offset_s += length_s
    return {
        later_row: row
        for same_file in uses.values()
        for (row, spans), (later_row, later_spans) in combinations(same_file, 2)
        if any(max(a[0], b[0]) < min(a[1], b[1]) for a, b in product(spans, later_spans))
    }
