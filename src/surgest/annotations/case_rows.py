"""A case's own part of an annotation file that may hold several: by its id, or by the name of its video."""

from collections.abc import Sequence
from pathlib import PurePosixPath

import pandas as pd

from surgest.annotations.marks import NOTHING, video_stem
from surgest.annotations.source import Source
from surgest.core.names import folded, listed


def rows_of_case(
    source: Source, table: pd.DataFrame, case_id: str, videos: Sequence[str], notes: list[str]
) -> pd.DataFrame:
    if (table["case_id"] != "").any():
        return _own_rows(source, table, case_id, videos)
    sessions: dict[str, str] = {}
    for session, own_media in dict.fromkeys(zip(table["session"].tolist(), table["media"].tolist(), strict=True)):
        sessions[session] = "|".join(filter(None, (sessions.get(session), own_media)))
    media = {session: [video_stem(name) for name in names.split("|") if name] for session, names in sessions.items()}
    stems = [video_stem(video) for video in videos]
    by_track, by_id = (
        [each for each in media if folded(each) in map(folded, names)] for names in (source.settings.track, [case_id])
    )
    by_video = [each for each, names in media.items() if {*stems, folded(case_id)} & {*names, video_stem(each)}]
    own = by_track or by_id or by_video or list(media)
    # An empty session is passed over later, so the one beside it must be checked as if it were alone.
    filled = own if len(own) == 1 else list({*own} & {*table["session"][table["left_out"] != NOTHING]})
    if len(filled) == 1 and stems and (names := media[filled[0]]):
        parts = [name for name in names if name in stems]
        if parts and parts[0] != stems[0]:
            raise source.error(_later_part(parts[0]))
        if not parts:
            doubt = f"was made on {sessions[filled[0]]!r}, but the case's video has another name"
            if not source.is_of_video and folded(case_id) not in names:
                raise source.error(f"{doubt}; if that is the same recording, put yes in a column `allow_other_video`")
            notes.append(f"{source.name}: {doubt}")
    return table if len(own) == len(media) else table[table["session"].isin(own)]


def _own_rows(source: Source, table: pd.DataFrame, case_id: str, videos: Sequence[str]) -> pd.DataFrame:
    names = [name for name in table["case_id"].unique() if name]
    by_id = [name for name in names if folded(name) == folded(case_id)]
    by_path = [name for name in names if any(f"/{_path(video)}".endswith(f"/{_path(name)}") for video in videos)]
    by_video = by_path or [name for name in names if video_stem(name) in map(video_stem, videos)]
    if by_id and not table["case_id"].equals(table["media"]):
        return table[table["case_id"].isin(by_id)]
    own = by_video or by_id or [name for name in names if video_stem(name) == folded(case_id)]
    if not own:
        raise source.error(f"has a column of cases or videos, but no row for {case_id!r}")
    if later := [name for name in by_video if video_stem(name) != video_stem(videos[0])]:
        raise source.error(_later_part(later[0]))
    if len({PurePosixPath(_path(name)).parent for name in own}) > 1:
        raise source.error(f"{listed(map(repr, own))} could each be of {case_id!r}; give it a case_id column")
    return table[table["case_id"].isin(own)]


def _later_part(name: str) -> str:
    return (
        f"its times may count from the later part {name!r}; give a spreadsheet that counts from the first part's start"
    )


def _path(name: str) -> str:
    return folded(name).replace("\\", "/")
