"""Importing Cholec80 (Twinanda et al., 2017). It has phases, but no gestures, surgeons or outcomes."""

from pathlib import Path
from typing import Any

from surgest.annotations.reading import read_timeline
from surgest.annotations.source import ReadingSettings
from surgest.cohort.importers.writing import NO_LABELS, FoundCase, chosen_phase, write_cases
from surgest.core.errors import InputError

PHASES = {
    "Preparation": "preparation",
    "CalotTriangleDissection": "Calot triangle dissection",
    "ClippingCutting": "clipping and cutting",
    "GallbladderDissection": "gallbladder dissection",
    "GallbladderPackaging": "gallbladder packaging",
    "CleaningCoagulation": "cleaning and coagulation",
    "GallbladderRetraction": "gallbladder retraction",
}
LABELS = ReadingSettings(format="cholec80", fps=25)


def write_cholec80_cohort(raw: Path, source: Path, task: str | None, in_place: bool) -> dict[str, Any]:
    """Fill `raw`, and return the params that go with it. The large videos always stay in place.

    `task` is the phase to study, or `phases` to take those for gestures.
    """
    step = chosen_phase(task or "CalotTriangleDissection", [*PHASES, "phases"], "Cholec80")
    files = {path.name.removesuffix("-phase.txt"): path for path in source.glob("**/phase_annotations/[!.]*-phase.txt")}
    if not files:
        raise InputError(f"{source}: no Cholec80 labels here, such as phase_annotations/video01-phase.txt")
    videos = {path.stem: [path] for path in source.glob("**/videos/*.mp4")}
    cases = [
        FoundCase(
            {"case_id": name, "site": "Strasbourg", "surgeon": ""}, read_timeline(path, LABELS), videos.get(name, [])
        )
        for name, path in sorted(files.items())
    ]
    dropped = dict.fromkeys(videos.keys() - files.keys(), NO_LABELS)
    if step == "phases":
        write_cases(raw, cases, in_place=True, dropped=dropped)
        return {"taxonomy": {"labels": PHASES}, "rate_hz": 1}
    stepped = [FoundCase(row | {"window": step}, None, parts, phases) for row, phases, parts, _ in cases]
    write_cases(raw, stepped, in_place=True, dropped=dropped)
    return {"taxonomy": "dissection", "phases": {"taxonomy": {"labels": PHASES}}}
