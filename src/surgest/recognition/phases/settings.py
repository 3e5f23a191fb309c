"""The settings of the phase model, and what it says of an operation."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from surgest.core.grid import MAX_RATE_HZ
from surgest.core.taxonomy import Taxonomy
from surgest.recognition.segmenter.settings import SegmenterSettings
from surgest.storage.schema import ModelSettings, Stored


def _with_phase_profile(given: Any) -> Any:
    return {"profile": "phases"} | given if isinstance(given, dict) else given


class PhaseSettings(ModelSettings):
    # The phases, written as the gestures are.
    taxonomy: Taxonomy
    # How many pictures a second the phase model samples.
    rate_hz: float = Field(1, gt=0, le=MAX_RATE_HZ)
    # The phase model, which is a segmenter with the profile `phases`.
    model: Annotated[SegmenterSettings, BeforeValidator(_with_phase_profile)] = SegmenterSettings(profile="phases")


class StudiedStep(Stored):
    """The step that a cohort studied. It lies in the phase model's folder, so that a bundle knows what to look for."""

    # The phases that most of the cohort's windows name. It is empty if none names any.
    phases: tuple[str, ...] = ()
    # The length of the shortest operation that the model learned from.
    shortest_operation_s: float = 0.0

    @staticmethod
    def file(folder: Path) -> Path:
        return folder / "step.json"
