"""Checking the further tracks that the case table names."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import pandas as pd

from surgest.annotations.further_tracks import TrackFile, joined_tracks
from surgest.annotations.source import ReadingSettings, Source
from surgest.annotations.track_settings import TrackSettings
from surgest.cohort.case_files.annotations import AnnotationChecker
from surgest.cohort.paths import listed_paths
from surgest.cohort.rules import is_null
from surgest.cohort.settings import settings_of
from surgest.core.errors import Fault, InputError

MIXED_UNITS = "has boxes in pixels but no video, while others' are in picture widths; give `tracks.picture_width`"


@dataclass
class Tracks:
    # The tables by case id, as `core.tracks` has them.
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # What the columns of detections were taken for, with the first file of each layout.
    layouts: dict[str, str] = field(default_factory=dict)


def check_tracks(
    cases: pd.DataFrame, reader: AnnotationChecker, settings: TrackSettings, gesture_rows: Mapping[str, pd.DataFrame]
) -> Tracks:
    """Return the cases' further tracks, with their faults.

    `gesture_rows` are by case id. A file that gave them gives only its other marks as tracks.
    """

    @lru_cache(maxsize=4)
    def opened(path: str, site: str) -> TrackFile:
        of_site = settings_of(reader.sites, site)
        reading = ReadingSettings(fps=of_site.fps, first_frame=of_site.first_frame)
        source = Source(reader.raw / path, reading, lambda name: f"`sites.{site}.{name}` in params.yaml")
        return TrackFile(source, settings, tracks.notes)

    tracks, cases = Tracks(), cases[cases["tracks"] != ""].sort_values("tracks", kind="stable")
    problems, in_pixels = {}, {}
    for row, case in cases.iterrows():
        recording, parts = reader.recordings.get(row), []
        info = recording.parts[0].info if recording else None
        try:
            for path in listed_paths(case["tracks"]):
                file = opened(path, case["site"])
                file.source.clock, file.source.is_of_video = reader.clocks.get(row), case["allow_other_video"]
                taken = gesture_rows.get(case["case_id"]) if path == case["annotation"] else None
                size = (info.width, info.height) if info else None
                parts.append(file.of_case(case["case_id"], listed_paths(case["video"]), size, taken))
                if file.roles:
                    tracks.layouts.setdefault(file.roles, path)
                if "path" in parts[-1] and parts[-1]["path"].notna().any():
                    in_pixels[row] = file.in_pixels
            tracks.tables[case["case_id"]] = joined_tracks(parts)
        except InputError as error:
            problems[row] = str(error)
    if len(set(in_pixels.values())) > 1:
        problems = {row: MIXED_UNITS for row, is_so in in_pixels.items() if is_so} | problems
    checked = cases.assign(problem=cases.index.map(problems))
    tracks.faults = reader.checker.faults(checked, [is_null("problem", cause="tracks {problem}")])
    if cases["tracks"].map(listed_paths).map(len).nunique() > 1:
        tracks.notes.append(
            "Some cases name more `tracks` files than others. A label that a case's files lack counts as never seen."
        )
    tracks.tables = dict(sorted(tracks.tables.items()))
    return tracks
