"""The track model as a recognition method. It needs no PyTorch but for its encoders."""

from pathlib import Path
from typing import Any, Self

import pandas as pd
from threadpoolctl import threadpool_limits

from surgest.encoders.base import Encoder
from surgest.recognition.method import Method, Sections, has_inputs
from surgest.recognition.recogniser import Recogniser, Training
from surgest.recognition.tracks.gesture_input import GestureEncoder
from surgest.recognition.tracks.model import TrackModel
from surgest.recognition.tracks.settings import TrackConfig, TrackModelSettings
from surgest.recognition.tracks.training import fit_tracks


class TrackMethod(Method):
    """Linear models of labels that may overlap, one for each input, weighed by how they do on unseen surgeons."""

    name = "tracks"
    version = 2
    config_type = TrackConfig
    takes_missing_inputs = True
    # It calibrates itself, on its inner folds.
    calibrated = False
    served_by = "ServedTrackModel"

    settings: TrackModelSettings
    # The gestures of the cohort's recogniser, or None if it does not read them.
    gestures: GestureEncoder | None = None

    @classmethod
    def of(cls, params: Sections) -> Self:
        settings = params.tracks.model if params.tracks else TrackModelSettings()
        return cls(settings=settings, gestures=GestureEncoder(labels=params.taxonomy.gestures))

    @property
    def section(self) -> str:
        return "tracks.model"

    @property
    def inputs(self) -> tuple[Encoder, ...]:
        return (*self.encoders, self.gestures) if self.gestures else self.encoders

    @property
    def finetunes(self) -> bool:
        return False

    def can_read(self, cases: pd.DataFrame) -> pd.Series:
        return has_inputs(cases, self.encoders, one_is_enough=True)

    def fit(self, training: Training) -> tuple[Recogniser, dict[str, Any]]:
        # With one thread, the weights do not depend on the number of cores.
        with threadpool_limits(1):
            return fit_tracks(training, self.settings, self.inputs), {}

    @classmethod
    def load(cls, folder: Path, decoder_folder: Path | None = None) -> Recogniser:
        return TrackModel.load(folder)

    def memorising(self) -> Self:
        first = self.encoders[0]
        every_sample = first.model_copy(update={"every_s": None}) if hasattr(first, "every_s") else first
        return type(self)(settings=TrackModelSettings(encoders=(every_sample,), inner_folds=1))
