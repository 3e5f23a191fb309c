"""Our model folders, as MLflow loads and serves them."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.pyfunc import PythonModel

from surgest.annotations.timeline_csv import timelines_to_table
from surgest.encoders.encoding import Encoding
from surgest.outcomes.model import OutcomeModel
from surgest.recognition.frame_settings import FrameConfig
from surgest.timeline import WHOLE_RECORDING, Gesture, Timeline


class ServedFrameModel(PythonModel):
    """Vectors (samples, width) of one unbroken stretch of video, to probabilities (samples, labels)."""

    def load_context(self, context: Any) -> None:
        # Imported here, so that serving the outcome model does not load PyTorch.
        from surgest.recognition.frame_model import FrameModel

        self._model = FrameModel.load(Path(context.artifacts["frame"]))

    def predict(self, context: Any, model_input: np.ndarray, params: dict[str, Any] | None = None) -> np.ndarray:
        return self._model.predict(Encoding(np.arange(len(model_input)), model_input)).values

    @staticmethod
    def example(folders: dict[str, Path]) -> tuple[np.ndarray, np.ndarray]:
        """A synthetic input and output: MLflow stores the input with the model."""
        config = FrameConfig.read(folders["frame"] / "config.json")
        return np.zeros((2, config.input_width), np.float32), np.zeros((2, len(config.taxonomy.gestures)))


class ServedSegmenter(PythonModel):
    """Vectors (samples, width) of one unbroken stretch, its encoders' side by side and not centred, to a timeline."""

    def load_context(self, context: Any) -> None:
        from surgest.recognition.segmenter.model import Segmenter

        self._model = Segmenter.load(Path(context.artifacts["segmenter"]))

    def predict(self, context: Any, model_input: np.ndarray, params: dict[str, Any] | None = None) -> pd.DataFrame:
        parts = np.split(model_input, np.cumsum(self._model.config.input_widths)[:-1], axis=1)
        _, timeline = self._model.recognise([Encoding(np.arange(len(part)), part) for part in parts], WHOLE_RECORDING)
        return _as_table(timeline)

    @staticmethod
    def example(folders: dict[str, Path]) -> tuple[np.ndarray, pd.DataFrame]:
        from surgest.recognition.segmenter.model import SegmenterConfig

        width = sum(SegmenterConfig.read(folders["segmenter"] / "config.json").input_widths)
        return np.zeros((2, width), np.float32), _as_table(Timeline([Gesture(0, 1, "label", 1.0)]))


class ServedOutcomeModel(PythonModel):
    """Rows of the feature table, to one column for each outcome."""

    def load_context(self, context: Any) -> None:
        self._model = OutcomeModel.load(Path(context.artifacts["outcome"]))

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        return self._model.predict(model_input)

    @staticmethod
    def example(folders: dict[str, Path]) -> tuple[pd.DataFrame, pd.DataFrame]:
        model = OutcomeModel.load(folders["outcome"])
        features = pd.DataFrame(0.0, index=[0], columns=model.features)
        return features, model.predict(features)


class ServedStyleModel(PythonModel):
    """Rows of `surgeon`, `task` and `start` (labels joined by |), which may be empty, to the next gesture's chances."""

    def load_context(self, context: Any) -> None:
        from surgest.style.model import StyleModel

        self._model = StyleModel.load(Path(context.artifacts["style"]))

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        model = self._model
        cases = (
            model.asked(row.start.split("|") if row.start else (), row.surgeon, row.task)
            for row in model_input.itertuples()
        )
        return pd.DataFrame([model.forecasts(case)[-1, 0] for case in cases], model_input.index, model.config.tokens)

    @staticmethod
    def example(folders: dict[str, Path]) -> tuple[pd.DataFrame, pd.DataFrame]:
        from surgest.style.model import StyleConfig

        config = StyleConfig.read(folders["style"] / "config.json")
        asked = pd.DataFrame({"surgeon": [""], "task": min(config.tasks, default=""), "start": ""}, dtype=object)
        return asked, pd.DataFrame(0.0, [0], config.tokens)


def _as_table(timeline: Timeline) -> pd.DataFrame:
    return timelines_to_table({"": timeline}).drop(columns="case_id")
