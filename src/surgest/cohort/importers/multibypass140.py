"""Importing MultiBypass140 (Lavanchy et al., 2024). It names no surgeons and has no outcome."""

import re
from pathlib import Path
from typing import Any

from surgest.annotations.multibypass140 import TRACKS
from surgest.annotations.reading import read_timeline
from surgest.annotations.source import ReadingSettings
from surgest.cohort.importers.writing import FoundCase, write_cases
from surgest.core.errors import InputError
from surgest.core.names import folded, suggest

STEP_NUMBER = re.compile(r"^s(\d+)_")


def write_multibypass140_cohort(raw: Path, source: Path, task: str | None) -> dict[str, Any]:
    """`task` chooses the steps, which is the default, or the phases."""
    track = folded(task or "steps")
    if track not in TRACKS:
        raise InputError(f"MultiBypass140 has no task {task!r}; {suggest(track, TRACKS)}")
    files = {path.name.removesuffix(".json"): path for path in sorted(source.glob("**/labels_by70/[!.]*.mp4.json"))}
    if not files:
        raise InputError(f"{source}: no MultiBypass140 labels here, such as labels/bern/labels_by70/BBP01.mp4.json")
    videos = {path.name: [path] for path in sorted(source.glob("**/videos/*.mp4"))}
    cases = [
        FoundCase(
            {"case_id": name.removesuffix(".mp4"), "site": path.resolve().parents[1].name, "surgeon": ""},
            read_timeline(path, ReadingSettings(format="multibypass140", track=(track,))),
            videos.get(name, []),
        )
        for name, path in files.items()
    ]
    used = {gesture.label for case in cases for gesture in case.timeline or ()}
    if not used:
        raise InputError(f"{source}: its label files hold no {track}")
    write_cases(raw, cases)
    labels = sorted(used, key=lambda label: (int(step[1]) if (step := STEP_NUMBER.match(label)) else 0, label))
    return {"taxonomy": {"labels": {label: STEP_NUMBER.sub("", label).replace("_", " ") for label in labels}}}
