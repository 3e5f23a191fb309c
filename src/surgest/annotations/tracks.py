"""Choosing among a file's tracks. Where they overlap, or belong to different recordings, only the user can."""

from collections.abc import Collection
from pathlib import PurePosixPath

import pandas as pd

from surgest.annotations.marks import LANES, SEPARATE
from surgest.annotations.overlaps import with_overlaps
from surgest.annotations.source import Source
from surgest.names import folded, listed, suggest
from surgest.timeline import TIME_TOLERANCE_S


def of_case(
    source: Source, table: pd.DataFrame, case_id: str, videos: Collection[str], notes: list[str]
) -> pd.DataFrame:
    """A case's own part of a file that holds several: by its id, or else by the name of its video."""
    stems = {_stem(video) for video in videos} | {folded(case_id)}

    def of_video(column: str) -> pd.Series:
        return table[column].isin(
            [names for names in table[column].unique() if stems & set(map(_stem, names.split("|")))]
        )

    if (table["case_id"] != "").any():
        for own in (_named(table["case_id"], case_id), of_video("case_id")):
            if own.any():
                return table[own]
        raise source.error(f"has a column of cases or videos, but no row for {case_id!r}")
    if table["session"].nunique() > 1 and not any(
        _named(table["session"], name).any() for name in source.settings.track
    ):
        for own in (_named(table["session"], case_id), of_video("media") | of_video("session")):
            if own.any():
                return table[table["session"].isin(table["session"][own])]
    elif videos and table["session"].nunique() == 1 and (table["media"] != "").any() and not of_video("media").any():
        notes.append(f"{source.name}: was made on {table['media'].max()!r}, but the case's video has another name")
    return table


def chosen_tracks(source: Source, table: pd.DataFrame) -> pd.DataFrame:
    """Names of one kind add up, as two tiers do. Names of two kinds narrow down, as a subject does an observation."""
    kinds, wanted = (*SEPARATE, *LANES, "media"), dict[str, pd.Series]()
    for name in source.settings.track:
        kind = next((kind for kind in kinds if _named(table[kind], name).any()), None)
        if kind is None:
            names = [each for kind in kinds for each in _gestures(table)[kind].unique() if each]
            raise source.error(f"has no track {name!r}; {suggest(name, names) if names else 'it has no tracks at all'}")
        wanted[kind] = wanted.get(kind, False) | _named(table[kind], name)
    for rows in wanted.values():
        table = table[rows.loc[table.index]]

    gestures, ask = _gestures(table), f"choose with {source.option('track')}"
    for kind in SEPARATE[1:]:
        if (gestures.groupby("case_id")[kind].nunique() > 1).any():
            raise source.error(f"holds several timelines; {ask}: {listed(_with_media(gestures, kind))}")
    timed = with_overlaps(gestures[gestures["problem"] == ""].reset_index(drop=True))
    clashes = timed[timed["overlap_s"] > TIME_TOLERANCE_S]
    for kind in (kind for kind in LANES if kind not in wanted):
        if (clashes[kind].to_numpy() != timed[kind].loc[clashes["previous"].astype(int)].to_numpy()).any():
            raise source.error(f"has tracks that overlap; {ask}: {listed(map(repr, gestures[kind].unique()))}")
    return table


def _gestures(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["left_out"] == ""]


def _named(names: pd.Series, name: str) -> pd.Series:
    exact = names == name
    return (
        exact if exact.any() else names.isin([each for each in names.unique() if each and folded(each) == folded(name)])
    )


def _stem(name: str) -> str:
    path = PurePosixPath(folded(name).replace("\\", "/"))
    # `case 1.2` has no extension.
    return path.stem if path.suffix[1:2].isalpha() else path.name


def _with_media(gestures: pd.DataFrame, kind: str) -> list[str]:
    media = gestures.groupby(kind, sort=False)["media"].first()
    return [f"{name!r} ({video})" if video and kind == "session" else repr(name) for name, video in media.items()]
