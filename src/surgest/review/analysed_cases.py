"""The cases of a folder that `surgest analyze` wrote."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.cohort.corrections import PHASES_FOLDER
from surgest.core.errors import InputError
from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import Gesture, Span, Timeline
from surgest.outcomes.kinds.registry import stored_kind
from surgest.recognition.probabilities import read_probabilities
from surgest.review.cases import Case, outcome_cell
from surgest.storage.files import read_json
from surgest.storage.sheets import from_inert
from surgest.video.copying import SHARED_VIDEO
from surgest.video.crop import Crop
from surgest.video.recording import Recording

NEWEST_FORMAT_VERSION = 1


def result_files(folder: Path) -> list[Path]:
    """Of the folder's cases, or of the one case that it is. A link that leads out of it is passed over."""
    found = [*folder.glob("outcome.json"), *sorted(folder.glob("*/outcome.json"))]
    return [path for path in found if path.resolve().is_relative_to(folder.resolve())]


def analysed_cases(folder: Path) -> dict[str, Case]:
    cases = {}
    for path in result_files(folder):
        try:
            case = _case(path.resolve().parent, read_json(path))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path.parent}: is not as `surgest analyze` wrote it ({error})") from error
        cases[case.case_id] = case
    return cases


def _case(folder: Path, result: dict[str, Any]) -> Case:
    if result["format_version"] > NEWEST_FORMAT_VERSION:
        raise InputError("its format is too new; upgrade surgest")
    if links := [path.name for path in folder.iterdir() if not path.resolve().is_relative_to(folder)]:
        raise InputError(f"{links[0]} is a link that leads out of it")
    table = pd.read_csv(folder / "timeline.csv", dtype={"label": str}, keep_default_na=False)
    timeline = timelines_from_table(table.assign(case_id="", label=table["label"].map(from_inert)))[""]
    source, outcomes = result["video"], result["outcomes"]
    feedback = [
        {"outcome": name, **each["standing"], "trend": []} for name, each in outcomes.items() if each["standing"]
    ]
    case = Case(
        case_id=folder.name,
        taxonomy=Taxonomy(**result["taxonomy"]),
        window=tuple(Span(*each) for each in result["window"]),
        corrections=folder / "corrections",
        predicted=timeline,
        probabilities=partial(read_probabilities, folder / "probabilities.csv"),
        recording=partial(_analysed_recording, source) if source else partial(Recording.open, [folder / SHARED_VIDEO]),
        feedback=lambda: feedback,
        footage_hashes=(source["footage_hash"],) if source else (),
        simulated=result["simulated"],
        unfamiliar=result["unfamiliar"],
        outcomes={
            f"{name} (estimated)": outcome_cell(each["prediction"], stored_kind(each).words.estimate.format)
            for name, each in outcomes.items()
        },
        warnings=tuple(result["warnings"]),
    )
    if not (phases := Timeline(Gesture(**each) for each in result.get("phases", ()))):
        return case
    whole = replace(
        case,
        taxonomy=Taxonomy(**result["phase_taxonomy"]),
        window=(Span(0, phases.gestures[-1].end_s),),
        corrections=case.corrections / PHASES_FOLDER,
        predicted=phases,
        probabilities=lambda: None,
        feedback=list,
    )
    return replace(case, phases=whole)


def _analysed_recording(source: dict[str, Any]) -> Recording:
    """Its hash keeps an edited outcome.json from showing any other video of this machine."""
    crop = Crop(**source["crop"]) if source["crop"] else None
    recording = Recording.open([Path(source["path"])], crop, allow_cut_short=source["cut_short"])
    if recording.parts[0].info.footage_hash != source["footage_hash"]:
        raise InputError("the video has changed since it was analysed")
    return recording
