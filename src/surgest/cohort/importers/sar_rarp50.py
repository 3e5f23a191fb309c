"""Importing SAR-RARP50 (Psychogyios et al., 2023). It names no surgeons and has no outcome."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from surgest.annotations.reading import read_timeline
from surgest.annotations.source import ReadingSettings
from surgest.cohort.importers.writing import FoundCase, write_cases
from surgest.core.errors import InputError
from surgest.core.timeline import Gesture, Span, Timeline
from surgest.video.probe import probe

FOLDER = re.compile(r"(?P<operation>video_\d+)(_\d+)?")
LABELS, VIDEO = "action_continuous.txt", "video_left.avi"


def write_sar_rarp50_cohort(raw: Path, source: Path, task: str | None, in_place: bool) -> dict[str, Any]:
    if task is not None:
        raise InputError("SAR-RARP50 has one task; leave out --task")
    operations: dict[str, dict[str, Path]] = defaultdict(dict)
    for path in source.resolve().glob(f"**/{LABELS}"):
        if name := FOLDER.fullmatch(path.parent.name):
            operations[name["operation"]][path.parent.name] = path.parent
    if not operations:
        raise InputError(f"{source}: no SAR-RARP50 labels here, such as video_01/{LABELS}; unpack its zip files first")
    write_cases(
        raw,
        [_case(name, [parts[key] for key in sorted(parts)]) for name, parts in sorted(operations.items())],
        in_place,
    )
    return {"taxonomy": "sar-rarp50"}


def _case(name: str, folders: list[Path]) -> FoundCase:
    """Return the case of one operation's parts, end to end. Without video, a part ends with its last gesture."""
    videos = [folder / VIDEO for folder in folders] if all((each / VIDEO).is_file() for each in folders) else []
    gestures, offset_s = [], 0.0
    for folder in folders:
        part = read_timeline(folder / LABELS, ReadingSettings(format="sar-rarp50"))
        length_s = max((gesture.end_s for gesture in part), default=0)
        if videos and folder != folders[-1]:
            length_s = probe(folder / VIDEO).duration_s
        for gesture in part.within([Span(0, length_s)]):
            gestures.append(Gesture(offset_s + gesture.start_s, offset_s + gesture.end_s, gesture.label))
        offset_s += length_s
    return FoundCase({"case_id": name, "site": "SAR-RARP50", "surgeon": ""}, Timeline(gestures), videos)
