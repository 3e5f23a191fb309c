"""A trained phase model: its folder, and what it makes of a recording."""

from collections.abc import Mapping, Sequence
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
from surgest.recognition.case_input import SUMMARIES, CaseInput, patches_of
from surgest.recognition.patches import patch_scores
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

    @property
    def input_widths(self) -> list[int]:
        """Return the width of each input's vectors. Its detector has seen only the summary of an input's tokens."""
        pairs = zip(super().input_widths, map(patches_of, self.inputs), strict=True)
        return [width // SUMMARIES * (1 + patches) if patches else width for width, patches in pairs]


@dataclass(frozen=True)
class PhaseModel(Recogniser[Timeline]):
    config: PhaseConfig
    classifier: Classifier
    # The weights (width, labels) on the patches of each input that has any, by its place.
    patch_weights: Mapping[int, np.ndarray]

    @classmethod
    def load(cls, config: PhaseConfig, folder: Path) -> "PhaseModel":
        try:
            arrays = safetensors.numpy.load_file(folder / CLASSIFIER_FILE)
            of_patches = {at: arrays[f"patches.{at}"] for at, each in enumerate(config.inputs) if patches_of(each)}
            return cls(config, Classifier(*(arrays[name] for name in Classifier._fields)), of_patches)
        except (OSError, KeyError, safetensors.SafetensorError) as error:
            raise InputError(f"{folder}: its weights cannot be loaded ({error})") from error

    def save(self, folder: Path) -> None:
        self.config.write(folder / "config.json")
        named = self.classifier._asdict() | {f"patches.{at}": each for at, each in self.patch_weights.items()}
        arrays = {name: np.ascontiguousarray(each) for name, each in named.items()}
        (folder / CLASSIFIER_FILE).write_bytes(safetensors.numpy.save(arrays))

    def probabilities(self, encodings: Sequence[Encoded]) -> Probabilities:
        """Return what each picture says by itself, as if all phases were equally common."""
        return self._on_grid(encodings, softmax(self._logits(encodings)[0], axis=1))

    def recognise(self, encodings: Sequence[Encoded], window: Window) -> tuple[Probabilities, Timeline]:
        """Return the chance of each phase given the whole recording and the order of phases, and the timeline."""
        chances, labels = decode(*self._logits(encodings), self.config.order, 1 / self.config.rate_hz)
        probabilities = self._on_grid(encodings, chances)
        timeline = Timeline(
            phase
            for part in stretches(probabilities.samples)
            for phase in probabilities.gestures(part, [(*run, labels[part][run[0]]) for run in runs_of(labels[part])])
        )
        return probabilities, timeline.within(window)

    def is_out_of_distribution(self, encodings: Sequence[Encoded]) -> bool:
        return self.config.is_out_of_distribution([each.on_grid() for each in self._read(encodings)])

    def _read(self, encodings: Sequence[Any]) -> list[CaseInput]:
        self.config.check_widths(encodings)
        return [CaseInput(*pair, self.config.rate_hz) for pair in zip(self.config.inputs, encodings, strict=True)]

    def _logits(self, encodings: Sequence[Encoded]) -> tuple[np.ndarray, float]:
        """Return the logits (n, labels), and how far the mean of one strays from one patient to another."""
        config, inputs = self.config, self._read(encodings)
        vectors = Encoding.side_by_side([each.on_grid() for each in inputs]).vectors
        logits = plain = self.classifier.logits(vectors, config.settings.centring * vectors.mean(axis=0))
        for place, weights in self.patch_weights.items():
            # Their level is largely the patient's look, so only their changes count.
            logits = logits + (scores := patch_scores(inputs[place], weights)) - scores.mean(axis=0)
        # The bias is measured without the patches, and is taken to grow with the logits' spread.
        spread, plain_spread = (each[:, config.order.ordered].std(axis=1).mean() + 1e-9 for each in (logits, plain))
        return logits, config.bias_sd * spread / plain_spread

    def _on_grid(self, encodings: Sequence[Encoded], values: np.ndarray) -> Probabilities:
        return Probabilities.on_grid(encodings[0].samples, values, self.config.taxonomy.gestures, self.config.rate_hz)
