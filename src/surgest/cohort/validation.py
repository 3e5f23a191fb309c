"""Loading a cohort, with every fault in it reported at once."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from surgest.cohort.case_annotations import check_annotations
from surgest.cohort.case_table import NamedColumns, read_case_table
from surgest.cohort.case_videos import check_videos
from surgest.cohort.expectations import Checker
from surgest.cohort.paths import listed_paths
from surgest.cohort.recordings import recording_of
from surgest.cohort.settings import SiteSettings
from surgest.cohort.video_files import VideoInspector
from surgest.errors import raise_faults
from surgest.names import folded
from surgest.taxonomy import Taxonomy
from surgest.timeline import Timeline

CASE_COLUMNS = ["case_id", "site", "surgeon", "patient", "task", "window", "holdout", "simulated", "unit"]
STYLE_COLUMNS = ["skill", "style_unit"]


@dataclass(frozen=True)
class Cohort:
    """Everything is in the order of the case ids, so that sorting the case table changes nothing."""

    cases: pd.DataFrame
    videos: pd.DataFrame
    timelines: dict[str, Timeline]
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
) -> Cohort:
    checker = Checker()
    table = read_case_table(raw / "cases.csv", named, checker)
    videos, video_faults = check_videos(table.cases, raw, inspector, checker)
    durations_s = videos.set_index("row")["duration_s"]
    timelines, annotation_faults = check_annotations(table.cases, durations_s, raw, taxonomy, sites, checker)
    raise_faults(table.faults + video_faults + annotation_faults)

    videos = videos.drop(columns="row").assign(annotated=videos["case_id"].isin(timelines))
    files = {
        case_id: [part["content_hash"] for part in json.loads(parts)]
        for case_id, parts in zip(videos["case_id"], videos["parts"], strict=True)
    }
    cases = table.cases[[*CASE_COLUMNS, *STYLE_COLUMNS]].assign(
        has_video=table.cases["case_id"].isin(files),
        annotated=table.cases["case_id"].isin(timelines),
        video_files=[files.get(case_id, []) for case_id in table.cases["case_id"]],
    )
    notes = [
        *table.notes,
        *(warning for parts in videos["parts"] for warning in recording_of(parts, raw).warnings),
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
        {role: each.set_axis(pd.Index(cases["case_id"])).sort_index() for role, each in table.by_role.items()},
        notes,
    )


def _unversioned_files(cases: pd.DataFrame, raw: Path) -> list[str]:
    """DVC follows a link to a file, but not a link to a folder."""
    folders = {(raw / path).parent for cell in (*cases["video"], *cases["annotation"]) for path in listed_paths(cell)}
    return [
        f"{folder} lies outside {raw}: DVC neither versions its files nor notices when they change."
        for folder in sorted(folders)
        if not folder.resolve().is_relative_to(raw.resolve())
    ]
