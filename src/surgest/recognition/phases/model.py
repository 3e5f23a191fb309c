"""A trained phase model: its folder, and what it makes of a recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from scipy.special import softmax

from surgest.core.errors import InputError
from surgest.core.grid import runs_of, stretches
from surgest.core.timeline import Timeline, Window
from surgest.encoders.base import Encoder
from surgest.encoders.encoding import Encoded, Encoding
from surgest.migrations.phase_model import is_segmenter_config
from surgest.recognition.phases.classifier import Classifier
from surgest.recognition.phases.decoding import decode
from surgest.recognition.phases.order import PhaseOrder
from surgest.recognition.phases.settings import PhaseModelSettings
from surgest.recognition.probabilities import Probabilities
from surgest.recognition.recogniser import Recogniser
from surgest.recognition.segmenter.config import SegmenterConfig
from surgest.recognition.sequence_model import SequenceModelConfig

CLASSIFIER_FILE = "classifier.safetensors"


class PhaseConfig(SequenceModelConfig):
    # It is above any that a segmenter of phases had, so that an earlier release says that it is too new.
    format_version: int = 3
    settings: PhaseModelSettings
    order: PhaseOrder
    # How far the mean of a logit strays from one patient to another.
    bias_sd: float

    @classmethod
    def parse(cls, given: Any, source: Path | str) -> Any:
        """Return a phase model's config, which is a `SegmenterConfig` if the model is a segmenter."""
        return SegmenterConfig.parse(given, source) if is_segmenter_config(given) else super().parse(given, source)

    @property
    def inputs(self) -> tuple[Encoder, ...]:
        return self.settings.encoders


@dataclass(frozen=True)
class PhaseModel(Recogniser[Timeline]):
    config: PhaseConfig
    classifier: Classifier

    @classmethod
    def load(cls, config: PhaseConfig, folder: Path) -> "PhaseModel":
        try:
            return cls(config, Classifier(**safetensors.numpy.load_file(folder / CLASSIFIER_FILE)))
        except (OSError, TypeError, safetensors.SafetensorError) as error:
            raise InputError(f"{folder}: its weights cannot be loaded ({error})") from error

    def save(self, folder: Path) -> None:
        self.config.write(folder / "config.json")
        arrays = {name: np.ascontiguousarray(each) for name, each in self.classifier._asdict().items()}
        (folder / CLASSIFIER_FILE).write_bytes(safetensors.numpy.save(arrays))

    def probabilities(self, encodings: Sequence[Encoded]) -> Probabilities:
        """Return what each picture says by itself, as if all phases were equally common."""
        return self._on_grid(encodings, softmax(self._logits(encodings), axis=1))

    def recognise(self, encodings: Sequence[Encoded], window: Window) -> tuple[Probabilities, Timeline]:
        """Return the chance of each phase given the whole recording and the order of phases, and the timeline."""
        config = self.config
        chances, labels = decode(self._logits(encodings), config.bias_sd, config.order, 1 / config.rate_hz)
        probabilities = self._on_grid(encodings, chances)
        timeline = Timeline(
            phase
            for part in stretches(probabilities.samples)
            for phase in probabilities.gestures(part, [(*run, labels[part][run[0]]) for run in runs_of(labels[part])])
        )
        return probabilities, timeline.within(window)

    def is_out_of_distribution(self, encodings: Sequence[Any]) -> bool:
        return self.config.is_out_of_distribution(encodings)

    def _logits(self, encodings: Sequence[Any]) -> np.ndarray:
        self.config.check_widths(encodings)
        vectors = Encoding.side_by_side(encodings).vectors
        return self.classifier.logits(vectors, self.config.settings.centring * vectors.mean(axis=0, dtype=np.float32))

    def _on_grid(self, encodings: Sequence[Encoded], values: np.ndarray) -> Probabilities:
        return Probabilities.on_grid(encodings[0].samples, values, self.config.taxonomy.gestures, self.config.rate_hz)
