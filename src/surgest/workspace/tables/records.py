"""The files of a cohort's sensors, further tracks and skill ratings, and the table of its recordings."""

from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table, timelines_to_table
from surgest.core.lazy import LazyMapping
from surgest.core.timeline import Timeline
from surgest.core.tracks import track_table
from surgest.recognition.registry import GESTURES
from surgest.sensors.table import SensorTable
from surgest.workspace.paths import Workspace, mark_folder, table_for

if TYPE_CHECKING:
    from surgest.cohort.checks import Cohort

FORMAT_VERSION = 1


def store_records(workspace: Workspace, cohort: "Cohort") -> None:
    sensors, ratings = cohort.sensors, cohort.ratings
    mark_folder(workspace.records)
    tables = {}
    if sensors.tables:
        tables["sensors"] = sensors.cases.merge(cohort.cases[["case_id", "window", "annotated", "holdout"]])
    if cohort.tracks:
        tables["tracks"] = _with_case_ids(cohort.tracks)
    if any(table is not cohort.original_tracks.get(case_id) for case_id, table in cohort.tracks.items()):
        tables["original_tracks"] = _with_case_ids(cohort.original_tracks or {"": track_table()})
    if cohort.rater_timelines:
        tables["rater_timelines"] = pd.concat(
            timelines_to_table({case_id: timeline}).assign(kind=kind, rater=rater)
            for (case_id, kind), timelines in cohort.rater_timelines.items()
            for rater, timeline in timelines.items()
        ).reset_index(drop=True)
    if len(ratings.columns):
        tables["ratings"] = ratings
    for name, table in tables.items():
        table.attrs = {"format_version": FORMAT_VERSION} | ({"channels": sensors.channels} if name == "sensors" else {})
        table.to_parquet(table_for(workspace.records, name))
    for case_id, readings in sensors.tables.items():
        readings.write(table_for(workspace.records / "sensors", case_id))


def sensor_channels(workspace: Workspace) -> tuple[str, ...]:
    return tuple(_stored(workspace, "sensors").attrs.get("channels", ()))


def load_sensors(workspace: Workspace) -> LazyMapping[SensorTable]:
    paths = {each: table_for(workspace.records / "sensors", each) for each in _stored(workspace, "sensors")["case_id"]}
    return LazyMapping(SensorTable.read, paths)


def load_tracks(workspace: Workspace, original: bool = False) -> LazyMapping[pd.DataFrame]:
    """Return the cases' tracks. The `original` ones are as their files have them, before any correction."""
    is_corrected = table_for(workspace.records, "original_tracks").exists()
    table = _stored(workspace, "original_tracks" if original and is_corrected else "tracks")
    return LazyMapping(partial(_rows_of, table), table.groupby("case_id").indices)


def load_ratings(workspace: Workspace) -> pd.DataFrame:
    """Return the skill ratings by case id, with a column for each rater."""
    return _stored(workspace, "ratings").drop(columns="case_id", errors="ignore")


def load_rater_timelines(workspace: Workspace) -> dict[str, dict[str, dict[str, Timeline]]]:
    """Return the timelines that raters made independently: by kind, by case id, and by rater with the first first."""
    timelines: dict[str, dict[str, dict[str, Timeline]]] = {}
    table = _stored(workspace, "rater_timelines")
    for (kind, rater, case_id), rows in table.groupby(["kind", "rater", "case_id"], sort=False) if len(table) else ():
        timelines.setdefault(kind, {}).setdefault(case_id, {})[rater] = timelines_from_table(rows)[case_id]
    return timelines


def recordings(workspace: Workspace, target: str = GESTURES) -> pd.DataFrame:
    """Return a row for each case in whose video or sensors a target is sought, as `with_sensors` has it."""
    table = pd.read_parquet(workspace.tables(target).videos)
    return with_sensors(table, _stored(workspace, "sensors")) if target == GESTURES else table


def with_sensors(videos: pd.DataFrame, sensors: pd.DataFrame) -> pd.DataFrame:
    """Return the videos table with a row for each case that has only sensors, and `has_video` and `has_sensors`."""
    table = videos.assign(has_video=True)
    if len(others := sensors[~sensors["case_id"].isin(videos["case_id"])]):
        others = others.rename(columns={"end_s": "duration_s", "readings_hash": "content_hash"})
        table = pd.concat([table, others.assign(parts="[]", has_video=False)[list(table)]])
    table = table.assign(has_sensors=table["case_id"].isin(sensors["case_id"]))
    return table.sort_values("case_id", ignore_index=True)


def _with_case_ids(tracks: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tracks, names=["case_id", None]).reset_index(level="case_id")


def _stored(workspace: Workspace, name: str) -> pd.DataFrame:
    path = table_for(workspace.records, name)
    return pd.read_parquet(path) if path.exists() else pd.DataFrame(columns=["case_id"])


def _rows_of(table: pd.DataFrame, rows: list[int]) -> pd.DataFrame:
    return track_table(table.iloc[rows])
