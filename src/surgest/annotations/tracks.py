"""Choosing among a file's tracks. Where they overlap, or belong to different recordings, only the user can."""

import pandas as pd

from surgest.annotations.marks import LANES, SEPARATE
from surgest.annotations.modifiers import MODIFIER_TRACK
from surgest.annotations.overlaps import with_overlaps
from surgest.annotations.source import Source
from surgest.core.names import folded, listed, suggest
from surgest.core.timeline import TIME_TOLERANCE_S


def chosen_tracks(source: Source, table: pd.DataFrame) -> pd.DataFrame:
    """Names of one kind add up, as two tiers do. Names of two kinds narrow down, as a subject does an observation."""
    kinds, wanted = (*SEPARATE, *LANES, "media"), dict[str, pd.Series]()
    for name in source.settings.track:
        if MODIFIER_TRACK.fullmatch(name) and not any(_named(table[kind], name).any() for kind in kinds):
            continue
        kind = next((kind for kind in kinds if _named(table[kind], name).any()), None)
        if kind is None:
            names = [each for kind in kinds for each in _gestures(table)[kind].unique() if each]
            raise source.error(f"has no track {name!r}; {suggest(name, names) if names else 'it has no tracks at all'}")
        wanted[kind] = wanted.get(kind, False) | _named(table[kind], name)
    for rows in wanted.values():
        table = table[rows.loc[table.index]]

    if all(len(set(table[kind].tolist())) < 2 for kind in (*SEPARATE[1:], *LANES)):
        return table
    gestures, ask = _gestures(table), f"choose with {source.option('track')}"
    for kind in SEPARATE[1:]:
        if (gestures.groupby("case_id")[kind].nunique() > 1).any():
            raise source.error(f"holds several timelines; {ask}: {listed(_with_media(gestures, kind))}")
    timed = with_overlaps(gestures[gestures["problem"] == ""].reset_index(drop=True))
    clashes = timed[timed["overlap_s"] > TIME_TOLERANCE_S]
    for kind in (kind for kind in LANES if kind not in wanted):
        if (clashes[kind].to_numpy() != timed[kind].loc[clashes["previous"].astype(int)].to_numpy()).any():
            raise source.error(
                f"has tracks that overlap; {ask} one or several of: {listed(map(repr, gestures[kind].unique()))}"
            )
    return table


def _gestures(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["left_out"] == ""]


def _named(names: pd.Series, name: str) -> pd.Series:
    if (exact := names == name).any():
        return exact
    # A mark's videos are joined by |, and each of them names it.
    return names.isin(
        [each for each in names.unique() if each and folded(name) in map(folded, [each, *each.split("|")])]
    )


def _with_media(gestures: pd.DataFrame, kind: str) -> list[str]:
    media = gestures.groupby(kind, sort=False)["media"].first()
    return [f"{name!r} ({video})" if video and kind == "session" else repr(name) for name, video in media.items()]
