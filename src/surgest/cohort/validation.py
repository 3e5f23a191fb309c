"""Loading a cohort, with every fault in it reported at once."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from surgest.cohort.case_annotations import FIRST_RATER, SECOND_RATER, AnnotationChecker
from surgest.cohort.case_table import FILES, NamedColumns, read_case_table
from surgest.cohort.case_videos import check_videos
from surgest.cohort.corrected import apply_corrections
from surgest.cohort.expectations import Checker
from surgest.cohort.paths import case_table_in, listed_paths
from surgest.cohort.recordings import recording_of
from surgest.cohort.settings import SiteSettings
from surgest.cohort.video_files import VideoInspector
from surgest.core.errors import Fault, InputError, raise_faults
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
    # The outcomes, the covariates and the attributes, under those names.
    by_role: dict[str, pd.DataFrame]
    # What is no fault, but a reader of the results should know.
    notes: list[str]


def load_cohort(
    raw: Path,
    taxonomy: Taxonomy,
    sites: Mapping[str, SiteSettings],
    named: NamedColumns,
    inspector: VideoInspector,
    corrections: Path | None = None,
) -> Cohort:
    checker = Checker()
    if (path := case_table_in(raw)) is None:
        raise InputError(f"{raw}: has no cases.csv or cases.xlsx; `surgest doctor` drafts one from the videos there")
    table = read_case_table(path, named, checker)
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
        table.cases["case_id"].isin([case_id for case_id, _ in first.origins.items() & second.origins.items()])
    ]
    own_raters = [Fault(case.file, case.row, cause) for case in rows.itertuples()]
    raise_faults(table.faults + video_faults + first.faults + second.faults + own_raters)

    files = {
        case_id: [part["info"]["footage_hash"] for part in json.loads(parts)]
        for case_id, parts in zip(videos["case_id"], videos["parts"], strict=True)
    }
    originals, declared = first.timelines, table.cases["model_labelled"]
    if corrections:
        windows = dict(zip(table.cases["case_id"], table.cases["window"], strict=True))
        lengths_s = videos.set_index("case_id")["duration_s"].to_dict()
        first = apply_corrections(corrections, first, windows, files, lengths_s, taxonomy)
        raise_faults(first.faults)
        # The case table speaks of annotation files, so it cannot pass off a corrected prediction as none.
        declared = declared.where(table.cases["case_id"].isin(originals) | (declared == 1))
    timelines = first.timelines
    videos = videos.drop(columns="row").assign(annotated=videos["case_id"].isin(timelines))
    cases = table.cases[[*CASE_COLUMNS, *STYLE_COLUMNS]].assign(
        has_video=table.cases["case_id"].isin(files),
        annotated=table.cases["case_id"].isin(timelines),
        model_labelled=declared.fillna(table.cases["case_id"].isin(first.model_labelled) * 1.0) == 1,
        video_files=[files.get(case_id, []) for case_id in table.cases["case_id"]],
    )
    notes = [
        *table.notes,
        *(warning for recording in recordings.values() for warning in recording.warnings),
        *first.notes,
        *second.notes,
        *_model_labelled_notes(cases, second.model_labelled),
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
        {case_id: each for case_id, each in sorted(second.timelines.items()) if case_id not in second.model_labelled},
        {role: each.set_axis(pd.Index(cases["case_id"])).sort_index() for role, each in table.by_role.items()},
        list(dict.fromkeys(notes)),
    )


def _model_labelled_notes(cases: pd.DataFrame, second_raters: set[str]) -> list[str]:
    counts = {
        "annotation(s) began as a model's timeline: they train the recognisers, but score none": cases[
            "model_labelled"
        ].sum(),
        "second annotation(s) began as a model's timeline, and are not taken for a second rater": len(second_raters),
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
