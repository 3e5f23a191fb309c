"""The config.json of a trained segmenter."""

from typing import Any

from pydantic import model_validator

from surgest.encoders.base import Encoder
from surgest.recognition.segmenter.priors import GesturePriors
from surgest.recognition.segmenter.settings import SegmenterSettings
from surgest.recognition.sequence_model import SequenceModelConfig


class SegmenterConfig(SequenceModelConfig):
    former_keys = {"habits": "priors", "familiarity": "detectors"}

    format_version: int = 2
    settings: SegmenterSettings
    priors: GesturePriors

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, given: Any) -> Any:
        """It differs only in the names that `former_keys` gives, here and in the settings."""
        return given | {"format_version": 2} if isinstance(given, dict) and given.get("format_version") == 1 else given

    @property
    def inputs(self) -> tuple[Encoder, ...]:
        return self.settings.inputs
