"""The config.json of a trained segmenter."""

from typing import Any

from pydantic import model_validator

from surgest.encoders.settings import InputSettings
from surgest.recognition.calibration import Calibration
from surgest.recognition.out_of_distribution import OutOfDistributionDetector
from surgest.recognition.recogniser import RecogniserConfig
from surgest.recognition.segmenter.priors import GesturePriors
from surgest.recognition.segmenter.settings import SegmenterSettings


class SegmenterConfig(RecogniserConfig):
    former_keys = {"habits": "priors", "familiarity": "detectors"}

    format_version: int = 2
    settings: SegmenterSettings
    priors: GesturePriors
    # One for each encoder.
    detectors: tuple[OutOfDistributionDetector, ...]
    calibration: Calibration = Calibration()

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, given: Any) -> Any:
        """It differs only in the names that `former_keys` gives, here and in the settings."""
        return given | {"format_version": 2} if isinstance(given, dict) and given.get("format_version") == 1 else given

    @property
    def inputs(self) -> tuple[InputSettings, ...]:
        return self.settings.inputs

    @property
    def input_widths(self) -> list[int]:
        return [len(each.centres[0]) for each in self.detectors]
