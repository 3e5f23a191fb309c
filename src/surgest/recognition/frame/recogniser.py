"""A frame model with its change points, which together make a timeline."""

from collections.abc import Mapping
from pathlib import Path

from surgest.core.timeline import Timeline, Window
from surgest.encoders.cache import joined
from surgest.encoders.pictures import Encoded
from surgest.encoders.settings import InputSettings
from surgest.recognition.change_point_model import ChangePointModel
from surgest.recognition.change_points import predict_timeline
from surgest.recognition.frame.model import FrameModel
from surgest.recognition.probabilities import Probabilities


class FrameRecogniser:
    def __init__(self, frame: Path, change_points: Path) -> None:
        self._model, self._change_points = FrameModel.load(frame), ChangePointModel.read(change_points / "config.json")
        self.config = self._model.config

    def recognise(self, found: Mapping[InputSettings, Encoded], window: Window) -> tuple[Probabilities, Timeline]:
        probabilities = self._model.predict(joined(found, self.config.encoders))
        return probabilities, predict_timeline(probabilities, self._change_points, window)
