"""Checking the annotation files that the case table names, and their timelines."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import pandas as pd

from surgest.annotations.formats.registry import read_marks
from surgest.annotations.marks import Marks
from surgest.annotations.reading import (
    BACKWARDS,
    NEGATIVE_START,
    OVERLAP,
    TOO_LATE,
    drafted_taxonomy,
    gestures_of,
    unit_hint,
)
from surgest.annotations.selection import rows_of_case
from surgest.annotations.source import ReadingSettings, Source, VideoClock
from surgest.annotations.timeline_csv import timelines_from_table
from surgest.annotations.window import END_SLACK_S, parse_window
from surgest.cohort.paths import listed_paths
from surgest.cohort.rules import Checker, is_among, is_between, is_greater, is_null
from surgest.cohort.settings import SiteSettings, settings_of
from surgest.core.errors import Fault, InputError
from surgest.core.limits import MAX_HOURS
from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import TIME_TOLERANCE_S, Timeline, window_until
from surgest.video.recording import Recording

FIRST_RATER, SECOND_RATER = ("annotation", "track"), ("second_annotation", "second_track")
# Two files of fewer gestures may agree by chance. Cases with no video may be mere sequences, with no true times.
MIN_GESTURES_OF_A_COPY, MIN_GESTURES_WITHOUT_VIDEO = 3, 5


@dataclass
class Annotations:
    timelines: dict[str, Timeline] = field(default_factory=dict)
    # For each case, what tells its rows from any others in any file.
    row_keys: dict[str, tuple[object, ...]] = field(default_factory=dict)
    # For each case, the marks of its file that are its gestures.
    rows: dict[str, pd.DataFrame] = field(default_factory=dict)
    # For each case, its gestures' cells in any further columns, as `Marks.other_cells_of` gives them.
    other_cells: dict[str, list[pd.DataFrame]] = field(default_factory=dict)
    # For each case that is allowed the gestures of another, a name that they share. They are one operation.
    twins: dict[str, list[str]] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # It is printed after the list of faults.
    advice: str = ""


@dataclass(frozen=True)
class AnnotationChecker:
    raw: Path
    taxonomy: Taxonomy
    sites: Mapping[str, SiteSettings]
    # These two are by the case table's row.
    recordings: Mapping[int, Recording]
    clocks: Mapping[int, VideoClock]
    checker: Checker

    def check(self, cases: pd.DataFrame, columns: tuple[str, str]) -> Annotations:
        """Return each annotated case's timeline, cut to its window and video. `columns` name the file and track."""
        annotations, gestures, read = Annotations(), {}, lru_cache(maxsize=4)(self._read)
        # Cases go in the order of their files, so that one that serves many cases is read once.
        cases = cases[cases[columns[0]] != ""].sort_values(columns[0], kind="stable").assign(problem=None)
        for row, case in cases.iterrows():
            try:
                gestures[row] = self._gestures(read, row, case, columns, annotations)
            except InputError as error:
                cases.loc[row, "problem"] = str(error)
        if gestures:
            annotations.faults += self._faults(all_gestures := pd.concat(gestures.values()))
            annotations.advice = drafted_taxonomy(all_gestures)

        faulty_files = {fault.file for fault in annotations.faults}
        _check_repeats(cases, gestures, faulty_files, annotations)
        for row, rows in gestures.items():
            case = cases.loc[row]
            if rows.empty or rows["file"].iloc[0] in faulty_files or pd.notna(case["window_problem"]):
                continue
            end_s = self.recordings[row].duration_s if row in self.recordings else float("inf")
            whole = timelines_from_table(rows.drop(columns="confidence"))[case["case_id"]]
            annotations.timelines[case["case_id"]] = timeline = whole.within(
                window_until(parse_window(case["window"]), end_s)
            )
            if not any(gesture.label in self.taxonomy.gestures for gesture in timeline):
                cases.loc[row, "problem"] = "has no gesture to learn from inside the case's window"
        usable = is_null("problem", cause=f"{columns[0]} {{problem}}")
        annotations.faults += self.checker.faults(cases, [usable])
        return annotations

    def _read(self, path: str, settings: ReadingSettings, site: str, track_column: str) -> tuple[Source, Marks]:
        def option(name: str) -> str:
            in_params = f"`sites.{site}.{name}` in params.yaml"
            return f"a `{track_column}` column in the case table, or {in_params}" if name == "track" else in_params

        source = Source(self.raw / path, settings, option)
        return source, read_marks(source)

    def _gestures(
        self,
        read: Callable[..., tuple[Source, Marks]],
        row: int,
        case: pd.Series,
        columns: tuple[str, str],
        annotations: Annotations,
    ) -> pd.DataFrame:
        site, recording = settings_of(self.sites, case["site"]), self.recordings.get(row)
        tracks = tuple(name.strip() for name in case[columns[1]].split("|") if name.strip()) or site.track
        settings = ReadingSettings(
            format=site.format, fps=site.fps, first_frame=site.first_frame, unit=site.unit, track=tracks
        )
        source, marks = read(case[columns[0]], settings, case["site"], columns[1])
        source.clock, source.is_of_video = self.clocks.get(row), case["allow_other_video"]
        source.window_end_s = parse_window("" if pd.notna(case["window_problem"]) else case["window"])[-1].end_s
        case_marks = rows_of_case(source, marks.table, case["case_id"], listed_paths(case["video"]), annotations.notes)
        rows, faults, notes = gestures_of(
            source, marks, case_marks, self.taxonomy.spellings(site.aliases), self.taxonomy.priority
        )
        if case.get("tracks"):
            annotations.rows[case["case_id"]] = rows
        annotations.other_cells[case["case_id"]] = marks.other_cells_of(rows, source.name)
        annotations.faults += faults
        annotations.notes += notes
        if recording and not recording.parts[-1].info.cut_short:
            hint = unit_hint(source, marks, rows["end_s"].max(), recording.duration_s)
            return rows.assign(case_id=case["case_id"], video_end_s=recording.duration_s, hint=hint)
        hint = unit_hint(source, marks, rows["end_s"].max(), 3600)
        return rows.assign(case_id=case["case_id"], video_end_s=float("inf"), hint=hint)

    def _faults(self, gestures: pd.DataFrame) -> list[Fault]:
        known = [*self.taxonomy.labels, *self.taxonomy.excluded]
        faults = self.checker.faults(gestures, [is_among("label", known, cause="{complaint}")])
        timed = gestures.dropna(subset=["start_s", "end_s"])
        timed["overrun_s"] = (timed["end_s"] - timed["video_end_s"]).clip(lower=0)
        timed["free_end_s"] = timed["end_s"].where(timed["overrun_s"] == 0, 0)
        rules = [
            is_between("start_s", min_value=0, cause=NEGATIVE_START),
            is_greater("end_s", "start_s", cause=BACKWARDS),
            is_between("overlap_s", max_value=TIME_TOLERANCE_S, cause=OVERLAP),
            is_between("free_end_s", max_value=MAX_HOURS * 3600, cause=TOO_LATE),
            is_between(
                "overrun_s",
                max_value=END_SLACK_S,
                cause="ends at {end_s:g} s, but the video at {video_end_s:.1f} s{hint}",
            ),
        ]
        return faults + self.checker.faults(timed, rules)


def _check_repeats(
    cases: pd.DataFrame, gestures: Mapping[int, pd.DataFrame], faulty_files: set[str], annotations: Annotations
) -> None:
    """Give a case a problem if it has another's gestures, unless they share a video or the case table allows it."""
    first_of: dict[tuple[object, ...], int] = {}
    for row, rows in ((row, rows) for row, rows in gestures.items() if len(rows)):
        case, (file, session, lane) = cases.loc[row], (rows[name].iloc[0] for name in ("file", "session", "lane"))
        annotations.row_keys[case["case_id"]] = key = (file, session, lane, *rows["row"], *rows["label"].tolist())
        content = (*rows["start_s"].round(3), *rows["end_s"].round(3), *rows["label"].tolist())
        earlier = first_of.get(key, first_of.get(content, row) if len(rows) >= MIN_GESTURES_OF_A_COPY else row)
        first_of[key] = first_of[content] = earlier
        first = cases.loc[earlier]
        if earlier == row or file in faulty_files or (case["video"] == first["video"] and case["is_excerpt"]):
            continue
        if not (session or (case["video"] and first["video"]) or len(rows) >= MIN_GESTURES_WITHOUT_VIDEO):
            continue
        if case["allow_same_gestures"] or first["allow_same_gestures"]:
            annotations.twins[case["case_id"]] = annotations.twins[first["case_id"]] = [
                f"the gestures of {first['case_id']}"
            ]
            continue
        if (other := gestures[earlier]["file"].iloc[0]) != file:
            cause = f"as {other} has them too"
        else:
            cause = f"those of {session!r}" if session else "having no column case_id to tell cases apart"
        cases.loc[row, "problem"] = (
            f"{file}: gives {first['case_id']!r} and {case['case_id']!r} the same gestures, {cause}; if they are two "
            "views of one operation, put yes in a column `allow_same_gestures`"
        )
