"""What the review page shows of a case, wherever it comes from, and how much of that a rater may see."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import Timeline, Window
from surgest.recognition.probabilities import Probabilities
from surgest.video.recording import Recording

# The first rater with the model's help, the first rater without it, and the second rater.
Role = Literal["first", "alone", "second"]


@dataclass(frozen=True)
class Case:
    case_id: str
    taxonomy: Taxonomy
    # The window is finite, and inside the video.
    window: Window
    corrections: Path
    predicted: Timeline | None = None
    # These four are read only when the case is opened. `recording` may raise an InputError.
    probabilities: Callable[[], Probabilities | None] = lambda: None
    recording: Callable[[], Recording] | None = None
    feedback: Callable[[], list[dict[str, Any]]] = list
    tracks: Callable[[], pd.DataFrame | None] = lambda: None
    footage_hashes: tuple[str, ...] = ()
    # All else that decides which pictures are shown, such as the crop.
    shown_as: str = ""
    simulated: bool = False
    unfamiliar: bool = False
    annotated: Timeline | None = None
    # The second rater's annotation, and the folder of their corrections.
    second: Timeline | None = None
    second_corrections: Path | None = None
    site: str = ""
    surgeon: str = ""
    holdout: bool = False
    # Whether its annotation was made with a model's help.
    model_labelled: bool = False
    # By outcome: its `text`, its `value`, whether it is `good`, and perhaps a `note`.
    outcomes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    # The whole operation, as a case whose timelines are its phases.
    phases: "Case | None" = None
    # If its files are read only when it is opened: what reads them, and whether one is an annotation.
    load: Callable[[], "Case"] | None = None
    names_annotation: bool = False
    # If its window names a phase: what reads it in the window of the phases that are now saved.
    in_saved_step: Callable[[], "Case | None"] = lambda: None
    # Why it cannot be opened.
    problem: str | None = None

    @property
    def confidence(self) -> float | None:
        """Return the mean confidence over its predicted time, which is 0 for unfamiliar video."""
        if not self.predicted:
            return None
        total = sum(each.duration_s * (each.confidence or 0) for each in self.predicted)
        return 0.0 if self.unfamiliar else total / sum(each.duration_s for each in self.predicted)

    def opened(self) -> "Case":
        """Return the case with its files read, and in the window that the next run will give it."""
        case = self.load() if self.load else self
        if not (moved := self.in_saved_step()):
            return case
        of_window = ("window", "annotated", "second", "recording", "footage_hashes", "shown_as")
        predicted = case.predicted and case.predicted.within(moved.window)
        return replace(case, predicted=predicted, **{name: getattr(moved, name) for name in of_window})

    def seen_by(self, role: Role, blind: bool) -> "Case":
        """Return what a role may see. Only the first sees the model, the surgeon and, unless `blind`, the outcomes."""
        case = replace(self, outcomes={}, feedback=list) if blind or role != "first" else self
        if role == "first":
            return case
        case = replace(case, predicted=None, probabilities=lambda: None, unfamiliar=False, warnings=(), surgeon="")
        if role == "alone":
            return replace(case, phases=case.phases and case.phases.seen_by(role, blind))
        assert self.second_corrections
        others: dict[str, Any] = {"phases": None, "tracks": lambda: None, "names_annotation": False}
        return replace(case, annotated=self.second, corrections=self.second_corrections, model_labelled=False, **others)


def outcome_cell(value: float | None, text: Callable[[float], str], good: bool | None = None) -> dict[str, Any]:
    if value is None:
        return {"text": "", "value": None, "good": None}
    return {"text": text(value), "value": value, "good": good}
