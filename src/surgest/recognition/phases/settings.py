"""The settings of the phase model, and what it says of an operation."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveFloat

from surgest.core.grid import MAX_RATE_HZ
from surgest.core.taxonomy import Taxonomy
from surgest.encoders.image_model import PATCHES
from surgest.encoders.registry import AnyVideoEncoder
from surgest.recognition.settings import RecogniserSettings
from surgest.storage.schema import ModelSettings, Stored


class PhaseModelSettings(RecogniserSettings):
    profiles = {"quick": {"encoders": [{"kind": "colours"}], "centring": 1, "shrinkage": 0.2}}

    # A set of defaults. `quick` reads colours, which need no download and do only for simulated operations.
    profile: Literal["default", "quick"] = "default"
    # Its inputs, whose vectors are joined. With `pooling: tokens`, an image model's patches are also scored one by one,
    # which placed the edges of real phases better. The default's take 200 MB for an hour of video.
    encoders: tuple[AnyVideoEncoder, ...] = Field((PATCHES.model_copy(update={"every_s": 2.0}),), min_length=1)
    # The share of a recording's mean that is taken out. It is partly the patient's look, and partly the mix of phases.
    centring: float = Field(1 / 3, ge=0, le=1)
    # This is added to the variance of each standardised input, so that the classifier leans on no fine detail.
    shrinkage: PositiveFloat = 2.0

    @classmethod
    def known_keys(cls) -> list[str]:
        """Return its keys but `train`, since `phases.train` turns this model off."""
        return [key for key in super().known_keys() if key != "train"]


class PhaseSettings(ModelSettings):
    # The phases, written as the gestures are.
    taxonomy: Taxonomy
    # How many times a second the phase is given. An encoder with `every_s` may read fewer pictures.
    rate_hz: float = Field(1, gt=0, le=MAX_RATE_HZ)
    # The phase model: a linear classifier of pictures, and priors on the order of phases.
    model: PhaseModelSettings = PhaseModelSettings()


class StudiedStep(Stored):
    """The step that a cohort studied. It lies in the phase model's folder, so that a bundle knows what to look for."""

    # The phases that most of the cohort's windows name. It is empty if none names any.
    phases: tuple[str, ...] = ()
    # The length of the shortest operation that the model learned from.
    shortest_operation_s: float = 0.0

    @staticmethod
    def file(folder: Path) -> Path:
        return folder / "step.json"
