"""The case table's `timeline` column: timelines that `surgest analyze` made where the video is kept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from pydantic import ConfigDict

from surgest.annotations.timeline_csv import timelines_to_table
from surgest.annotations.window import END_SLACK_S, parse_window, window_text
from surgest.cohort.paths import PathFinder
from surgest.core.errors import Fault, InputError
from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import Gesture, Span, Timeline, Window
from surgest.core.wording import listed
from surgest.storage.schema import Stored
from surgest.video.deidentification.files import SHARED_FILES

# `analyze` imports this module, and needs no reader of annotations.
if TYPE_CHECKING:
    from surgest.cohort.case_files.annotations import AnnotationChecker

COLUMN = "timeline"
TIMELINE, RECORD = "timeline.csv", "outcome.json"
ANALYSIS_FILES = (
    *(TIMELINE, RECORD, "phases.csv", "phase_edges.csv", "tracks.csv", "probabilities.csv", "features.csv"),
    "index.html",
    *SHARED_FILES,
)
NO_RECORD = (
    f"has no {RECORD} beside it that says which model made it; send the folder that `surgest analyze` wrote, "
    "with this version of surgest"
)


class Analysis(Stored):
    """What is read of `outcome.json`. One that names no recogniser is not accepted."""

    model_config = ConfigDict(extra="ignore")

    recogniser_hash: str
    taxonomy: Taxonomy
    window: tuple[Span, ...]
    unfamiliar: bool
    # The phases of the whole operation, if the models had a phase model.
    phases: tuple[Gesture, ...] = ()
    step_doubts: tuple[str, ...] = ()
    # It is None in a de-identified copy.
    video: dict[str, object] | None

    @property
    def footage_hash(self) -> str:
        return str((self.video or {}).get("footage_hash", ""))


@dataclass
class Received:
    timelines: dict[str, Timeline] = field(default_factory=dict)
    analyses: dict[str, Analysis] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def to_table(self) -> pd.DataFrame:
        """Return a row for each gesture."""
        table = timelines_to_table(self.timelines)
        for name in ("recogniser_hash", "unfamiliar", "footage_hash"):
            table[name] = [getattr(self.analyses[case_id], name) for case_id in table["case_id"]]
        return table

    @property
    def phases(self) -> dict[str, Timeline]:
        return {case_id: Timeline(each.phases) for case_id, each in self.analyses.items() if each.phases}

    def windows(self, typed: Mapping[str, str]) -> dict[str, str]:
        """Return each case's window: the typed one, or else the one that it was analysed in."""
        analysed = {
            case_id: window_text(each.window)
            for case_id, each in self.analyses.items()
            if len(each.window) > 1 or each.window[0].start_s
        }
        return {case_id: text or analysed.get(case_id, "") for case_id, text in typed.items()}


def timeline_file(raw: Path, cell: str) -> Path:
    """Return the timeline's file for a cell that names either it or the folder of the analysis."""
    path = raw / PathFinder(raw).as_on_disk(cell)
    return path / TIMELINE if cell and path.is_dir() else path


def analysis_beside(timeline: Path) -> Analysis | None:
    try:
        return Analysis.read(timeline.with_name(RECORD))
    except InputError:
        return None


def files_of_analysis(raw: Path, cell: str) -> set[Path]:
    """Return the files that `surgest analyze` wrote for a cell, or none if it names no analysis."""
    file = timeline_file(raw, cell)
    beside = [file.with_name(name) for name in (file.name, *ANALYSIS_FILES)] if cell and analysis_beside(file) else []
    return {each for each in beside if each.is_file()}


def check_received(cases: pd.DataFrame, reader: "AnnotationChecker", footage: Mapping[str, Sequence[str]]) -> Received:
    """Return the timelines that the cases' `timeline` cells name. `footage` has the hashes of each case's videos."""
    cases, received = cases[cases[COLUMN] != ""], Received()
    files = cases[COLUMN].map(lambda cell: timeline_file(reader.raw, cell))
    analyses = {row: each for row, file in files.items() if (each := analysis_beside(file))}
    if not analyses:
        # A cohort may have a column of its own by this name.
        received.notes += [f"The column `{COLUMN}` is not read as predicted timelines: each {NO_RECORD}."][: len(cases)]
        return received
    owners = {each: case_id for case_id, hashes in footage.items() for each in hashes}
    for row, case in cases.iterrows():
        if cause := _problem(case, files[row], analyses.get(row), reader.taxonomy, owners):
            received.faults.append(Fault(case["file"], row, f"{COLUMN} {case[COLUMN]!r} {cause}"))
            analyses.pop(row, None)
    repeated = cases[files.map(Path.resolve).duplicated()]
    received.faults += [
        Fault(case.file, case.row, f"{COLUMN} is that of another case") for case in repeated.itertuples()
    ]
    if unsure := [row for row, each in analyses.items() if "uncertain" in each.step_doubts]:
        received.notes.append(
            f"The step is uncertain in the analysis of {listed(list(cases['case_id'][unsure]))}; such a case is out "
            "of the study until its video is analysed again, with the step's times as --window."
        )
        analyses = {row: each for row, each in analyses.items() if row not in unsure}
    sound = cases.loc[[row for row in analyses if row not in repeated.index]].assign(
        **{COLUMN: files.map(lambda file: str(file.absolute())), "track": ""}
    )
    # A site's options are those of its annotators' files.
    read = replace(reader, sites={}).check(sound, (COLUMN, "track"))
    received.timelines, received.faults = dict(sorted(read.timelines.items())), received.faults + read.faults
    received.analyses = {cases["case_id"][row]: each for row, each in analyses.items()}
    received.faults += [
        Fault(case.file, case.row, f"{COLUMN} was changed by a person; put such a file under `annotation`")
        for case in sound.itertuples()
        if case.case_id in read.timelines and read.timelines[case.case_id].origin != "model"
    ]
    return received


def _problem(
    case: pd.Series, file: Path, analysis: Analysis | None, taxonomy: Taxonomy, owners: Mapping[str, str]
) -> str | None:
    if not file.is_file():
        return "does not exist"
    if case["video"]:
        return "is for a case whose video is kept elsewhere; with a `video`, leave it empty"
    if not analysis:
        return NO_RECORD
    if different := set(analysis.taxonomy.gestures) ^ set(taxonomy.gestures):
        return f"is of another taxonomy, which differs in {', '.join(sorted(different))}"
    if owner := owners.get(analysis.footage_hash):
        return f"is of the same video as the case {owner!r}"
    if (
        case["window"]
        and pd.isna(case["window_problem"])
        and not _covers(analysis.window, parse_window(case["window"]))
    ):
        return "was not analysed throughout the case's window"
    return None


def _covers(analysed: Window, window: Window) -> bool:
    return all(
        any(outer.start_s - END_SLACK_S <= start_s and end_s <= outer.end_s + END_SLACK_S for outer in analysed)
        for start_s, end_s in window
    )
