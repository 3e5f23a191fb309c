"""Importing MultiBypass140 (Lavanchy et al., 2024). It names no surgeons and has no outcome."""

import re
from pathlib import Path
from typing import Any

from surgest.annotations.formats.multibypass140 import TRACKS
from surgest.annotations.formats.registry import read_marks
from surgest.annotations.reading import read_timeline
from surgest.annotations.source import ReadingSettings, Source
from surgest.cohort.importers.writing import NO_LABELS, FoundCase, chosen_phase, write_cases
from surgest.core.errors import InputError
from surgest.core.steps import OUT_OF_BODY
from surgest.core.timeline import WHOLE_RECORDING, Gesture, Span, Timeline, joined_spans, window_without

STEP_NUMBER = re.compile(r"^s(\d+)_")


def write_multibypass140_cohort(raw: Path, source: Path, task: str | None, in_place: bool) -> dict[str, Any]:
    """Fill `raw` with the steps as gestures, and return the params that go with it.

    `task` may name the phase to study, or be `phases` to take those for gestures.
    """
    files = {path.name.removesuffix(".json"): path for path in sorted(source.glob("**/labels_by70/[!.]*.mp4.json"))}
    if not files:
        raise InputError(f"{source}: no MultiBypass140 labels here, such as labels/bern/labels_by70/BBP01.mp4.json")
    videos = {path.name: [path] for path in sorted(source.glob("**/videos/*.mp4"))}
    phases = {name: _phases(path) for name, path in files.items()}
    names = list(dict.fromkeys(each.label for timeline in phases.values() for each in timeline))
    chosen = chosen_phase(task or "steps", [*TRACKS, *names], "MultiBypass140")
    track = "phases" if chosen == "phases" else "steps"
    cases = [
        FoundCase(
            {"case_id": name.removesuffix(".mp4"), "site": path.resolve().parents[1].name, "surgeon": ""}
            | ({} if chosen in TRACKS else {"window": chosen}),
            _track(path, track),
            videos.get(name, []),
            phases[name] if track == "steps" else None,
        )
        for name, path in files.items()
    ]
    used = {gesture.label for case in cases for gesture in case.timeline or ()}
    if not used:
        raise InputError(f"{source}: its label files hold no {track}")
    write_cases(raw, cases, in_place, dropped=dict.fromkeys(videos.keys() - files.keys(), NO_LABELS))
    labels = sorted(used, key=lambda label: (int(step[1]) if (step := STEP_NUMBER.match(label)) else 0, label))
    with_phases = {"phases": {"taxonomy": _taxonomy(names)}} if names and track == "steps" else {}
    return {"taxonomy": _taxonomy(labels), **with_phases}


def _track(path: Path, name: str) -> Timeline:
    return read_timeline(path, ReadingSettings(format="multibypass140", track=(name,)))


def _phases(path: Path) -> Timeline:
    """Return a file's phases, interrupted by the time outside the body, which lies over them in the file."""
    marks = read_marks(Source(path, ReadingSettings(format="multibypass140"))).table
    if not (marks["lane"] == "phases").any():
        return Timeline()
    rows = marks[(marks["lane"] == OUT_OF_BODY) & (marks["end_s"] > marks["start_s"])]
    outside = joined_spans(map(Span, rows["start_s"], rows["end_s"]))
    inside = _track(path, "phases").within(window_without(WHOLE_RECORDING, outside))
    return Timeline([*inside, *(Gesture(*span, OUT_OF_BODY) for span in outside)])


def _taxonomy(labels: list[str]) -> dict[str, Any]:
    return {"labels": {label: STEP_NUMBER.sub("", label).replace("_", " ") for label in labels}}
