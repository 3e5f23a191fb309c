"""A first case table, from a folder of videos and whatever annotation files share their names."""

import re
from collections import Counter, defaultdict
from pathlib import Path

import pandas as pd

from surgest.core.errors import InputError
from surgest.core.names import folded
from surgest.runtime.parallel import fan_out
from surgest.video.probe import VideoInfo, probe

VIDEO_SUFFIXES = [
    ".mp4",
    ".m4v",
    ".mov",
    ".mkv",
    ".webm",
    ".avi",
    ".mpg",
    ".mpeg",
    ".vob",
    ".ts",
    ".mts",
    ".m2ts",
    ".wmv",
    ".asf",
    ".flv",
    ".mxf",
    ".ogv",
    ".dv",
]
ANNOTATION_SUFFIXES = [
    ".csv",
    ".tsv",
    ".xlsx",
    ".xls",
    ".ods",
    ".txt",
    ".eaf",
    ".boris",
    ".json",
    ".vtt",
    ".xml",
    ".zip",
    ".gz",
]
# A bare number may as well count cases, and `pt` patients, so neither makes a part.
PART = re.compile(r"(?i)(?P<name>.*?)(?:^|[ _.-]+|(?<=\d))part[ _.-]?(?P<number>\d+)")
NO_SITE = ("video", "videos", "recordings", "raw", "data")


def draft_case_table(folder: Path) -> tuple[pd.DataFrame, list[str]]:
    """Return the table, with paths from `folder`, and notes on what the user has yet to see to."""
    files = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    files = [path for path in files if not any(part.startswith((".", "~$")) for part in path.parts)]
    videos = [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES]
    if not videos:
        raise InputError(f"{folder}: holds no video, and is no workspace with a case table")
    notes = _notes(videos, fan_out(lambda path: _inspect(folder / path), videos, "Checking videos", "threads"))

    recordings: dict[tuple[Path, str, str], list[tuple[int, Path]]] = defaultdict(list)
    for path in videos:
        part = PART.fullmatch(path.stem)
        name = (part["name"] or path.parent.name or path.stem) if part else path.stem
        recordings[path.parent, name, "" if part else path.suffix].append((int(part["number"]) if part else 0, path))
    annotations: dict[str, list[Path]] = defaultdict(list)
    for path in (path for path in files if path.suffix.lower() in ANNOTATION_SUFFIXES):
        annotations[folded(path.stem).removesuffix(".boris").removesuffix(".mp4")].append(path)

    rows, uses = [], Counter(folded(name) for _, name, _ in recordings)
    for (parent, name, suffix), parts in recordings.items():
        numbers = sorted(number for number, _ in parts)
        if not suffix and numbers not in (list(range(len(parts))), list(range(1, len(parts) + 1))):
            notes.append(f"{name}: has the parts {', '.join(map(str, numbers))}; is one missing?")
        elif len(parts) > 1:
            notes.append(f"{name}: its {len(parts)} parts are taken for one recording")
        candidates = [
            path
            for path in annotations[folded(name)]
            if uses[folded(name)] == 1 or _site(path.parent, name) == _site(parent, name)
        ]
        if len(candidates) > 1:
            notes.append(f"{name}: choose its annotation among {', '.join(map(str, candidates))}")
        rows.append(
            {
                "case_id": name if uses[folded(name)] == 1 else (parent / f"{name}{suffix}").as_posix(),
                "site": _site(parent, name) or "unknown",
                "surgeon": "",
                "video": "|".join(path.as_posix() for _, path in sorted(parts)),
                "annotation": candidates[0].as_posix() if len(candidates) == 1 else "",
            }
        )
    notes.append("Fill in the surgeons, since folds go by them, and check the sites, which are the folders' names.")
    return pd.DataFrame(rows), notes


def _inspect(path: Path) -> VideoInfo | str:
    try:
        return probe(path)
    except InputError as error:
        return str(error)


def _notes(videos: list[Path], inspected: list[VideoInfo | str]) -> list[str]:
    notes, first = [], dict[str, Path]()
    for path, info in zip(videos, inspected, strict=True):
        if isinstance(info, str):
            notes.append(info)
        elif first.setdefault(info.footage_hash, path) != path:
            notes.append(f"{path}: is the same video as {first[info.footage_hash]}; keep one")
    return notes


def _site(parent: Path, case_name: str) -> str:
    names = (
        part for part in parent.parts if folded(part) not in (*NO_SITE, "annotations", "labels", folded(case_name))
    )
    return next(names, "")
