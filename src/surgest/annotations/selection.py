"""Choosing among a file's marks: those of one case, those of the tracks that the user names, and their modifiers."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

import pandas as pd

from surgest.annotations.marks import LANES, NOTHING, SEPARATE, video_stem
from surgest.annotations.overlaps import with_overlaps
from surgest.annotations.source import Source
from surgest.core.names import folded, suggest
from surgest.core.taxonomy import Spellings
from surgest.core.timeline import TIME_TOLERANCE_S
from surgest.core.wording import listed

# The name of a track that asks for modifiers: `modifiers` for all of them, or the heading of one set's column.
MODIFIER_TRACK = re.compile(r"(?i)modifiers?\s*#?\s*([1-9]\d?)?")


def rows_of_case(
    source: Source, table: pd.DataFrame, case_id: str, videos: Sequence[str], notes: list[str]
) -> pd.DataFrame:
    """Return the marks of one case, which are known by its id or by the name of its video."""
    if (table["case_id"] != "").any():
        return _rows_naming_case(source, table, case_id, videos)
    sessions: dict[str, str] = {}
    for session, names in dict.fromkeys(zip(table["session"].tolist(), table["media"].tolist(), strict=True)):
        sessions[session] = "|".join(filter(None, (sessions.get(session), names)))
    media = {session: [video_stem(name) for name in names.split("|") if name] for session, names in sessions.items()}
    stems = [video_stem(video) for video in videos]
    by_track, by_id = (
        [each for each in media if folded(each) in map(folded, names)] for names in (source.settings.track, [case_id])
    )
    by_video = [each for each, names in media.items() if {*stems, folded(case_id)} & {*names, video_stem(each)}]
    chosen = by_track or by_id or by_video or list(media)
    # An empty session is passed over later, so the one beside it must be checked as if it were alone.
    filled = chosen if len(chosen) == 1 else list({*chosen} & {*table["session"][table["left_out"] != NOTHING]})
    if len(filled) == 1 and stems and (names := media[filled[0]]):
        parts = [name for name in names if name in stems]
        if parts and parts[0] != stems[0]:
            raise source.error(_later_part(parts[0]))
        if not parts:
            doubt = f"was made on {sessions[filled[0]]!r}, but the case's video has another name"
            if not source.is_of_video and folded(case_id) not in names:
                raise source.error(f"{doubt}; if that is the same recording, put yes in a column `allow_other_video`")
            notes.append(f"{source.name}: {doubt}")
    return table if len(chosen) == len(media) else table[table["session"].isin(chosen)]


def _rows_naming_case(source: Source, table: pd.DataFrame, case_id: str, videos: Sequence[str]) -> pd.DataFrame:
    names = [name for name in table["case_id"].unique() if name]
    by_id = [name for name in names if folded(name) == folded(case_id)]
    by_path = [name for name in names if any(f"/{_path(video)}".endswith(f"/{_path(name)}") for video in videos)]
    by_video = by_path or [name for name in names if video_stem(name) in map(video_stem, videos)]
    if by_id and not table["case_id"].equals(table["media"]):
        return table[table["case_id"].isin(by_id)]
    chosen = by_video or by_id or [name for name in names if video_stem(name) == folded(case_id)]
    if not chosen:
        raise source.error(f"has a column of cases or videos, but no row for {case_id!r}")
    if later := [name for name in by_video if video_stem(name) != video_stem(videos[0])]:
        raise source.error(_later_part(later[0]))
    if len({PurePosixPath(_path(name)).parent for name in chosen}) > 1:
        raise source.error(f"{listed(map(repr, chosen))} could each be of {case_id!r}; give it a case_id column")
    return table[table["case_id"].isin(chosen)]


def _later_part(name: str) -> str:
    return (
        f"its times may count from the later part {name!r}; give a spreadsheet that counts from the first part's start"
    )


def _path(name: str) -> str:
    return folded(name).replace("\\", "/")


def chosen_tracks(source: Source, table: pd.DataFrame) -> pd.DataFrame:
    """Return the marks of the tracks that the user names. Raise an InputError if several remain that clash.

    Names of one kind add up, as two tiers do. Names of two kinds narrow down, as a subject does an observation.
    """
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


def with_modifiers(source: Source, table: pd.DataFrame, spellings: Spellings | None, notes: list[str]) -> pd.DataFrame:
    """Put BORIS's modifiers into the labels, as in `cut (cold)`, where a track asks or the taxonomy knows them."""
    if not table["modifiers"].any():
        return table
    asked = [match[1] for name in source.settings.track if (match := MODIFIER_TRACK.fullmatch(name))]
    pairs, labels, dropped = list(zip(table["label"], table["modifiers"], strict=True)), {}, []
    for label, modifiers in dict.fromkeys(pairs):
        sets = enumerate(modifiers.split("|"), start=1)
        added = ", ".join(
            each for number, each in sets if each and (not asked or None in asked or str(number) in asked)
        )
        forms = (f"{label} ({added})", f"{added} {label}", f"{label} {added}") if added else (label,)
        known = next((form for form in forms if spellings and spellings.label(form)), None)
        labels[label, modifiers] = known or (forms[0] if asked else label)
        if added and not (known or asked):
            dropped.append(forms[0])
    if dropped:
        notes.append(
            f"{source.name}: the modifiers of {listed(map(repr, dropped))} are dropped; to keep them apart, "
            f"make those labels or aliases in the taxonomy, or name `modifiers` with {source.option('track')}"
        )
    return table.assign(label=pd.Series([labels[pair] for pair in pairs], table.index, "str"))
