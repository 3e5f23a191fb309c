"""BORIS: its tables of events and of aggregated events, before and since version 8, and its projects."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from surgest.annotations import headers
from surgest.annotations.formats import boris_binary
from surgest.annotations.formats.interface import Export, Format
from surgest.annotations.marks import (
    MODEL_LABELLED,
    NO_SUBJECT,
    POINT,
    Mark,
    Marks,
    Playlist,
    exported_origin,
    file_name,
    in_layout,
    nothing_in,
    table_of,
)
from surgest.annotations.source import Source
from surgest.storage.user_files.sheets import Grid, Sheet, clock_seconds, find_headers, header_key, sheet_below

OURS = "surgest"
OFFSET = "Time offset (s)"
COLUMNS = (
    *("Observation id", "Description", "Subject", "Behavior", "Behavioral category", "Behavior type", "Status"),
    *("Time", "Start (s)", "Stop (s)", OFFSET, "Comment", "Comment start"),
    *("Media file", "Media file path", "Media file name", "Source", "Media duration (s)"),
)
# No video is three years long, and every date since 1974 is more seconds than this.
DATE_S = 1e8
IS_A_DATE = (
    "its time is a date, as BORIS's option to use the media's creation date as the offset makes it; "
    "give the project, with one video for each observation"
)
CONFIDENCE = re.compile(r"confidence ([01](?:\.\d+)?)")


class _Event(NamedTuple):
    mark: Mark
    # START, STOP, or empty where starts and stops alternate, as in a project.
    status: str


class _Behaviour(BaseModel):
    code: str
    type: str
    category: str = ""


class _MediaInfo(BaseModel):
    offset: dict[str, float | None] = {}
    length: dict[str, Any] = {}
    media_creation_time: dict[str, Any] = {}


class _Observation(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    events: list[list[Any]] = []
    offset_s: float | None = Field(0, alias="time offset")
    description: str = ""
    media_creation_date_as_offset: bool = False
    media_info: _MediaInfo = _MediaInfo()
    file: dict[str, list[str]] | list[str] = {}


class _Project(BaseModel):
    behaviors_conf: dict[str, _Behaviour]
    observations: dict[str, _Observation]


def _is_header(cells: Sequence[str]) -> bool:
    keys = set(map(header_key, cells))
    events = "time" in keys and bool(keys & {"status", "behaviortype"})
    return "behavior" in keys and (events or keys >= {"starts", "stops", "behaviortype"})


def _is_project(source: Source) -> bool:
    return isinstance(source.json, dict) and "behaviors_conf" in source.json


def _is_table(source: Source) -> bool:
    is_binary = boris_binary.tables_in(source) and not find_headers(source.grids, headers.is_header)
    return bool(is_binary or find_headers(source.grids, _is_header))


def read(source: Source) -> Marks:
    playlists: dict[str, Playlist] = {}
    if source.text.lstrip().startswith("{"):
        return _as_marks(list(_project(source, playlists)), playlists)
    if not (tables := find_headers(source.grids, _is_header)):
        if binary := boris_binary.tables_in(source):
            return boris_binary.read(source, binary)
        raise source.error("no row is the header of a BORIS table, with Behavior and Time or Start (s)")
    # BORIS writes decimal points, whatever the delimiter has become.
    sheets = [(grid, row, replace(sheet_below(grid, row, COLUMNS), delimiter=",")) for grid, row in tables]
    marks = _as_marks([mark for each in sheets for mark in _table(*each, playlists)], playlists)
    marks.faults += [fault for _, _, sheet in sheets for fault in sheet.faults]
    return marks


def write(export: Export) -> str:
    """Return the text of a project with one observation."""
    events: list[list[Any]] = []
    for start_ms, end_ms, gesture in export.in_milliseconds(shortest=2):
        # BORIS takes no two events of one behaviour at one time, so a repeat's first half stops just before.
        if events and events[-1][:3] == [start_ms / 1000, "", gesture.label]:
            events[-1][0] = (start_ms - 1) / 1000
        comment = "" if gesture.confidence is None else f"confidence {gesture.confidence:.6f}"
        events += [[start_ms / 1000, "", gesture.label, "", comment], [end_ms / 1000, "", gesture.label, "", ""]]
    videos = {str(path.absolute()): info for path, info in export.videos.items()}
    observation = {
        "type": "MEDIA" if videos else "LIVE",
        "file": {str(player): list(videos) if player == 1 else [] for player in range(1, 9)},
        "date": export.date,
        "description": export.credit,
        "time offset": 0.0,
        "events": events,
        "independent_variables": {},
        "close_behaviors_between_videos": False,
        "media_info": {
            "length": {
                path: info.duration_s + lead_s
                for (path, info), lead_s in zip(videos.items(), export.leads_s, strict=True)
            },
            "fps": {path: info.mean_fps for path, info in videos.items()},
            "hasVideo": dict.fromkeys(videos, True),
            "hasAudio": dict.fromkeys(videos, False),
            "offset": {"1": 0.0},
        },
    }
    blank = {"type": "State event", "key": "", "category": "", "modifiers": {}, "excluded": "", "coding map": ""}
    project = {
        "project_format_version": "7.0",
        "project_name": export.name,
        "project_date": export.date,
        "project_description": export.credit,
        "time_format": "hh:mm:ss",
        "behaviors_conf": {
            number: {"code": label, "description": name, **blank}
            for number, (label, name) in enumerate(export.labels.items())
        },
        "observations": {export.name: observation},
        **{key: {} for key in ("subjects_conf", "independent_variables", "coding_map", "converters")},
        **{key: [] for key in ("behavioral_categories", "behaviors_coding_map")},
    }
    # ASCII alone, since BORIS opens a project in the machine's own encoding.
    return json.dumps(project, indent=1) + "\n"


def _project(source: Source, playlists: dict[str, Playlist]) -> Iterator[Mark]:
    project = in_layout(source, _Project, source.json, "BORIS projects")
    behaviours = {each.code: each for each in project.behaviors_conf.values()}
    for name, observation in project.observations.items():
        files = observation.file.get("1", []) if isinstance(observation.file, dict) else observation.file
        yield (empty := nothing_in(name, "|".join(map(file_name, files))))
        if observation.media_info.offset.get("1"):
            yield empty._replace(left_out="", problem="its first player has an offset; set that to 0 in BORIS")
        info, events, offset_s = observation.media_info, [], observation.offset_s or 0
        playlists[name] = [(file_name(each), _number(str(info.length.get(each)))) for each in files]
        if observation.media_creation_date_as_offset and len(files) == 1:
            offset_s += np.nan_to_num(_number(str(info.media_creation_time.get(files[0]))))
        for number, event in enumerate(observation.events, start=1):
            time, subject, code, modifiers, comment = map(str, [*event, *[""] * 5][:5])
            known, time_s = behaviours.get(code), round(_number(time) - offset_s, 6)
            mark = Mark(
                *(number, time_s, time_s, code, _confidence(comment)),
                session=name,
                rater=OURS if f"by {OURS}" in observation.description else "",
                lane=subject or NO_SUBJECT,
                category=known.category if known else "",
                media="|".join(map(file_name, files)),
                origin=exported_origin(MODEL_LABELLED in observation.description),
                modifiers=_modifiers(modifiers.split("|")),
                left_out=POINT if known and "point" in known.type.lower() else "",
            )
            if known is None or math.isnan(time_s):
                yield mark._replace(
                    problem=f"{code!r} is not in the ethogram" if known is None else f"{time!r} is not a time"
                )
            else:
                events.append(_Event(mark, ""))
        yield from _paired(events)


def _table(grid: Grid, header_row: int, sheet: Sheet, playlists: dict[str, Playlist]) -> Iterable[Mark]:
    # Before version 8, a table of events has these above its header.
    above = {header_key(cells[0]): cells[1] for cells in grid.top()[: header_row - 1] if len(cells) > 1}

    def column(*names: str) -> pd.Series:
        present = (sheet.cells[name] for name in names if name in sheet.cells)
        return next(present, pd.Series(above.get(header_key(names[0]), ""), sheet.cells.index, "str", names[0]))

    offsets = column(OFFSET).replace("", "0")
    offsets_s = sheet.numbers(offsets)
    sheet.add_faults(offsets[offsets_s.isna()], "is not a number")
    aggregated = "Start (s)" in sheet.cells and "Stop (s)" in sheet.cells
    status = column("Status", "Behavior type").str.upper()
    starts_s = sheet.seconds("Start (s)" if aggregated else "Time") - offsets_s
    stops = column("Stop (s)")
    stops_s = (
        sheet.numbers(stops).fillna(stops.map(clock_seconds).astype(float)) - offsets_s if aggregated else starts_s
    )
    allowed = ("STATE", "POINT") if aggregated else ("START", "STOP", "POINT")
    sheet.add_faults(status[~status.isin(allowed)], f"is none of {', '.join(allowed)}")
    rows = pd.DataFrame(
        {
            "row": sheet.cells.index,
            "start_s": starts_s,
            "end_s": stops_s,
            "label": column("Behavior"),
            "confidence": column("Comment", "Comment start").map(_confidence),
            "session": column("Observation id").replace("", grid.worksheet),
            "rater": column("Description").str.contains(f"by {OURS}").map({True: OURS, False: ""}),
            "lane": column("Subject").replace("", NO_SUBJECT),
            "category": column("Behavioral category"),
            "media": column("Media file name", "Media file path", "Media file").map(file_name),
            "origin": column("Description").str.contains(MODEL_LABELLED).map(exported_origin),
            "problem": ((status == "STATE") & stops_s.isna()).map({True: "has no stop", False: ""}),
            "left_out": (status == "POINT").map({True: POINT, False: ""}),
        }
    )
    modifiers = sheet.cells.filter(regex="(?i)^modifier").to_numpy().tolist()
    rows["modifiers"] = [_modifiers("|".join(each).split("|")) for each in modifiers]
    listed = rows.assign(source=column("Source"), lengths=column("Media duration (s)"))
    # Before version 8, a table of events lists the videos above its header.
    players = [cells[1] for cells in grid.top()[: header_row - 1] if len(cells) > 1 and cells[0] == "Player #1"]
    for session, events in listed.sort_values("start_s").groupby("session"):
        playlists[str(session)] = _playlist(events, players)
    names = {session: "|".join(name for name, _ in playlist) for session, playlist in playlists.items()}
    marks = map(Mark._make, table_of(rows.assign(media=rows["session"].map(names))).itertuples(index=False))
    return marks if aggregated else _paired(map(_Event, marks, status))


def _playlist(rows: pd.DataFrame, players: list[str]) -> Playlist:
    """Return the first player's videos. An older table names only those in which something happened."""
    if match := re.match(r"player #1:([^|]+)", rows["source"].iloc[0]):
        players = match[1].split(";")
    names = [file_name(each.strip()) for each in players] or [each for each in rows["media"].unique() if each]
    lengths_s = [_number(each) for each in rows["lengths"].iloc[0].split("|")[0].split(";")]
    return list(zip(names, lengths_s if len(lengths_s) == len(names) else [math.nan] * len(names), strict=True))


def _modifiers(sets: Iterable[str]) -> str:
    return "|".join("" if each.strip() in ("None", "NA") else each.strip() for each in sets).rstrip("|")


def _paired(events: Iterable[_Event]) -> Iterator[Mark]:
    """Yield a mark for each start with its stop, and one with a problem for each event that has no partner."""
    running: dict[tuple[str, ...], Mark] = {}
    # At one instant, a state stops before its repeat starts.
    for mark, status in sorted(events, key=lambda event: (event.mark.start_s, event.status != "STOP")):
        key = (mark.session, mark.lane, mark.label, mark.modifiers)
        if mark.left_out:
            yield mark
        elif key in running and status != "START":
            yield running.pop(key)._replace(end_s=mark.start_s)
        elif status == "STOP":
            yield mark._replace(problem=f"{mark.label!r} stops at {mark.start_s:g} s, but has not started")
        else:
            if key in running:
                yield _unstopped(running[key])
            running[key] = mark
    yield from map(_unstopped, running.values())


def _unstopped(mark: Mark) -> Mark:
    return mark._replace(problem=f"{mark.label!r} starts at {mark.start_s:g} s, and has no stop")


def _as_marks(marks: Iterable[Mark], playlists: dict[str, Playlist]) -> Marks:
    table = table_of(marks).sort_values("start_s", kind="stable")
    # Give back the millisecond that `write` takes from a repeat.
    following_s = table.groupby(["session", "lane", "label"])["start_s"].shift(-1)
    shortened = (table["rater"] == OURS) & ((following_s - table["end_s"]).round(6) == 0.001)
    table = table.assign(
        end_s=table["end_s"].mask(shortened, following_s),
        problem=table["problem"].mask(table["start_s"] > DATE_S, IS_A_DATE),
    )
    return Marks(table, from_player=True, playlists=playlists)


def _confidence(comment: str) -> float:
    return float(match[1]) if (match := CONFIDENCE.fullmatch(comment)) else math.nan


def _number(text: str) -> float:
    return float(text) if re.fullmatch(r"-?\d{1,12}(\.\d+)?(e-\d+)?", text) else math.nan


FORMAT = Format("BORIS", {"json": _is_project, "text": _is_table}, read, write)
