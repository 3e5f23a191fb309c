"""What the review page shows of a case, wherever it comes from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import Timeline, Window
from surgest.recognition.probabilities import Probabilities
from surgest.video.recording import Recording


@dataclass(frozen=True)
class Case:
    case_id: str
    taxonomy: Taxonomy
    # Finite, and inside the video.
    window: Window
    corrections: Path
    predicted: Timeline | None
    # These three are read only when the case is opened. `recording` may raise an InputError.
    probabilities: Callable[[], Probabilities | None]
    recording: Callable[[], Recording] | None
    feedback: Callable[[], list[dict[str, Any]]]
    footage_hashes: tuple[str, ...]
    simulated: bool
    unfamiliar: bool
    annotated: Timeline | None = None
    site: str = ""
    surgeon: str = ""
    holdout: bool = False
    # Whether its annotation began as a model's timeline.
    model_labelled: bool = False
    # By outcome: its `text`, its `value`, and whether it is `good`.
    outcomes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    # The whole operation, as a case whose timelines are its phases.
    phases: "Case | None" = None

    @property
    def confidence(self) -> float | None:
        """The mean over its predicted time."""
        if not self.predicted:
            return None
        total = sum(each.duration_s * (each.confidence or 0) for each in self.predicted)
        return 0.0 if self.unfamiliar else total / sum(each.duration_s for each in self.predicted)


def outcome_cell(value: float | None, text: Callable[[float], str], good: bool | None = None) -> dict[str, Any]:
    if value is None:
        return {"text": "", "value": None, "good": None}
    return {"text": text(value), "value": value, "good": good}
