"""Checking the further tracks that the case table names."""

from dataclasses import dataclass, field
from functools import lru_cache

import pandas as pd

from surgest.annotations.further_tracks import TrackFile, joined_tracks
from surgest.annotations.source import ReadingSettings, Source
from surgest.annotations.track_settings import TrackSettings
from surgest.cohort.case_files.annotations import AnnotationChecker, Annotations
from surgest.cohort.case_files.rating_columns import rated_tracks
from surgest.cohort.paths import listed_paths
from surgest.cohort.rules import is_null
from surgest.cohort.settings import settings_of
from surgest.core.errors import Fault, InputError
from surgest.core.tracks import merged_tracks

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
    cases: pd.DataFrame, reader: AnnotationChecker, settings: TrackSettings | None, gestures: Annotations
) -> Tracks:
    """Return the cases' further tracks, with their faults. With no settings, none is read.

    A file that gave the gestures gives only its other marks as tracks, and its columns that say yes or no.
    """
    if settings is None:
        return Tracks()

    @lru_cache(maxsize=4)
    def opened(path: str, site: str) -> TrackFile:
        of_site = settings_of(reader.sites, site)
        reading = ReadingSettings(fps=of_site.fps, first_frame=of_site.first_frame)
        source = Source(reader.raw / path, reading, lambda name: f"`sites.{site}.{name}` in params.yaml")
        return TrackFile(source, settings, tracks.notes)

    tracks, cases = Tracks(), cases[cases["tracks"] != ""].sort_values("tracks", kind="stable")
    problems, in_pixels, other_cells = {}, {}, dict(gestures.other_cells)
    for row, case in cases.iterrows():
        recording, parts = reader.recordings.get(row), []
        info = recording.parts[0].info if recording else None
        try:
            for path in listed_paths(case["tracks"]):
                file = opened(path, case["site"])
                file.source.clock, file.source.is_of_video = reader.clocks.get(row), case["allow_other_video"]
                taken = gestures.rows.get(case["case_id"]) if path == case["annotation"] else None
                size = (info.width, info.height) if info else None
                parts.append(file.of_case(case["case_id"], listed_paths(case["video"]), size, taken))
                other_cells[case["case_id"]] = [*other_cells.get(case["case_id"], ()), *file.other_cells]
                if file.roles:
                    tracks.layouts.setdefault(file.roles, path)
                if "path" in parts[-1] and parts[-1]["path"].notna().any():
                    in_pixels[row] = file.in_pixels
            table = joined_tracks(parts)
            tracks.tables[case["case_id"]] = table.assign(origin="person") if case["model_labelled"] == 0 else table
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
    ratings = rated_tracks(other_cells, settings)
    for case_id, table in ratings.tables.items():
        tracks.tables[case_id] = merged_tracks([tracks.tables[case_id], table]) if case_id in tracks.tables else table
    tracks.faults += ratings.faults
    tracks.notes += ratings.notes
    tracks.tables = dict(sorted(tracks.tables.items()))
    return tracks
