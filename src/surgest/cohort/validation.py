"""Loading a cohort, with every fault in it reported at once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from surgest.cohort.case_annotations import FIRST_RATER, SECOND_RATER, AnnotationChecker
from surgest.cohort.case_table import FILES, NamedColumns, read_case_table
from surgest.cohort.case_videos import check_videos
from surgest.cohort.corrected import apply_corrections
from surgest.cohort.paths import listed_paths
from surgest.cohort.received import Received, check_received
from surgest.cohort.recordings import footage_of, recording_of
from surgest.cohort.rules import Checker
from surgest.cohort.settings import SiteSettings
from surgest.cohort.video_files import VideoInspector
from surgest.core.errors import Fault, raise_faults
from surgest.core.names import folded
from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import Timeline

CASE_COLUMNS = ["case_id", "site", "surgeon", "patient", "task", "window", "holdout", "simulated", "unit"]
STYLE_COLUMNS = ["skill", "style_unit"]


@dataclass(frozen=True)
class Cohort:
    """Everything is in the order of the case ids, so that sorting the case table changes nothing."""

    cases: pd.DataFrame
    videos: pd.DataFrame
    timelines: dict[str, Timeline]
    # As the annotation files have them, before any correction.
    original_timelines: dict[str, Timeline]
    second_timelines: dict[str, Timeline]
    received: Received
    # The outcomes, the covariates and the attributes, under those names.
    by_role: dict[str, pd.DataFrame]
    # What is no fault, but a reader of the results should know.
    notes: list[str]


def load_cohort(
    path: Path,
    taxonomy: Taxonomy,
    sites: Mapping[str, SiteSettings],
    named: NamedColumns,
    inspector: VideoInspector,
    checker: Checker,
    corrections: Path | None = None,
) -> Cohort:
    """`path` is the case table. It names the other files from its own folder."""
    raw, table = path.parent, read_case_table(path, named, checker)
    videos, video_faults = check_videos(table.cases, raw, sites, inspector, checker)
    by_row = videos.set_index("row")
    recordings = {row: recording_of(parts, raw) for row, parts in by_row["parts"].items()}
    annotations = AnnotationChecker(
        raw,
        taxonomy,
        sites,
        recordings,
        lambda row: inspector.picture_times(recordings[row], by_row["content_hash"][row]),
        checker,
    )
    first, second = (annotations.check(table.cases, columns) for columns in (FIRST_RATER, SECOND_RATER))
    cause = "second_annotation is the first one again; name the other rater under `second_track`"
    rows = table.cases[
        table.cases["case_id"].isin([case_id for case_id, _ in first.row_keys.items() & second.row_keys.items()])
    ]
    own_raters = [Fault(case.file, case.row, cause) for case in rows.itertuples()]
    files = {video.case_id: footage_of(video.parts) for video in videos.itertuples()}
    received = check_received(table.cases, annotations, files)
    raise_faults(table.faults + video_faults + first.faults + second.faults + own_raters + received.faults)

    # The case table speaks of annotation files, so it cannot pass off a corrected prediction as a person's.
    declared = table.cases.set_index("case_id")["model_labelled"]
    declared = declared.where(declared.index.isin(first.timelines) | (declared == 1))
    originals = _as_declared(first.timelines, declared)
    windows = dict(zip(table.cases["case_id"], table.cases["window"], strict=True))
    if corrections:
        lengths_s = videos.set_index("case_id")["duration_s"].to_dict()
        first = apply_corrections(corrections, replace(first, timelines=originals), windows, files, lengths_s, taxonomy)
        raise_faults(first.faults)
    timelines = _as_declared(first.timelines, declared)
    origins = table.cases["case_id"].map(lambda case_id: timelines[case_id].origin if case_id in timelines else "")
    second_timelines = {case_id: each for case_id, each in second.timelines.items() if each.origin == "person"}
    videos = videos.drop(columns="row").assign(annotated=videos["case_id"].isin(timelines))
    cases = table.cases[[*CASE_COLUMNS, *STYLE_COLUMNS]].assign(
        window=table.cases["case_id"].map(received.windows(windows)).astype("str"),
        has_video=table.cases["case_id"].isin(files),
        annotated=table.cases["case_id"].isin(timelines),
        origin=origins.astype("str"),
        model_labelled=origins.isin(["corrected", "model"]),
        video_files=[files.get(case_id, []) for case_id in table.cases["case_id"]],
    )
    notes = [
        *table.notes,
        *(warning for recording in recordings.values() for warning in recording.warnings),
        *first.notes,
        *second.notes,
        *received.notes,
        *_model_labelled_notes(cases, len(second.timelines) - len(second_timelines)),
        *_unversioned_files(table.cases, raw),
        *(
            f"params.yaml has settings for the site {site!r}, which no case has."
            for site in sites
            if folded(site) not in set(cases["site"].map(folded))
        ),
    ]
    return Cohort(
        cases.sort_values("case_id", ignore_index=True),
        videos.sort_values("case_id", ignore_index=True),
        dict(sorted(timelines.items())),
        dict(sorted(originals.items())),
        dict(sorted(second_timelines.items())),
        received,
        {role: each.set_axis(pd.Index(cases["case_id"])).sort_index() for role, each in table.by_role.items()},
        list(dict.fromkeys(notes)),
    )


def _as_declared(timelines: Mapping[str, Timeline], model_labelled: pd.Series) -> dict[str, Timeline]:
    """The case table's yes or no overrules a file. A yes alone does not say that no person had a hand in it."""
    found = dict(timelines)
    for case_id, timeline in timelines.items():
        if model_labelled[case_id] == 0:
            found[case_id] = Timeline(timeline, origin="person")
        elif model_labelled[case_id] == 1 and timeline.origin == "person":
            found[case_id] = Timeline(timeline, origin="corrected")
    return found


def _model_labelled_notes(cases: pd.DataFrame, second_raters: int) -> list[str]:
    counts = {
        "annotation(s) began as a model's timeline: they train the recognisers but score none, and are left out of "
        "the style model and of every study of annotated timelines": cases["model_labelled"].sum(),
        "second annotation(s) began as a model's timeline, and are not taken for a second rater": second_raters,
    }
    return [f"{count} {what}." for what, count in counts.items() if count]


def _unversioned_files(cases: pd.DataFrame, raw: Path) -> list[str]:
    """DVC follows a link to a file, but not a link to a folder."""
    folders = {(raw / path).parent for name in FILES for cell in cases[name] for path in listed_paths(cell)}
    return [
        f"{folder} lies outside {raw}: DVC neither versions its files nor notices when they change."
        for folder in sorted(folders)
        if not folder.resolve().is_relative_to(raw.resolve())
    ]
