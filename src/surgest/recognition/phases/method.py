"""The phase model as a recognition method."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from surgest.core.lazy import Lazy
from surgest.encoders.encoding import Encoding
from surgest.recognition.case_input import CaseInput, patches_of
from surgest.recognition.method import Method, Sections
from surgest.recognition.patches import fit_patch_weights, whitening_of
from surgest.recognition.phases.classifier import Examples, fit_classifier, rows_of_phases, spaced_in_phases
from surgest.recognition.phases.model import PhaseConfig, PhaseModel
from surgest.recognition.phases.order import PhaseOrder
from surgest.recognition.phases.settings import PhaseModelSettings
from surgest.recognition.recogniser import Recogniser, Training, TrainingCase
from surgest.recognition.sequence_model import learn_detector

# One model of DINOv2-small's vectors takes about so long for each sample on one core, up to so many samples.
SAMPLE_S, MAX_SAMPLES = 3e-4, 20_000
# It learns from the patches of about so many pictures, with this penalty.
MAX_PICTURES, PATCH_PENALTY = 1500, 0.3


class PhaseMethod(Method):
    """A linear classifier of pictures, with a hidden Markov model of the order, lengths and timing of phases."""

    name = "phases"
    version = 3
    config_type = PhaseConfig
    # A confidence is the share of a phase that is expected to be right, and so falls when an edge is in doubt.
    calibrated = False

    settings: PhaseModelSettings

    @classmethod
    def of(cls, params: Sections) -> Self:
        return cls(settings=params.phases.model if params.phases else PhaseModelSettings())

    @property
    def section(self) -> str:
        return "phases.model"

    def fit(self, training: Training) -> tuple[Recogniser, dict[str, Any]]:
        cases, labels = training.cases, training.taxonomy.gestures
        examples, targets = [], []
        patches = {place: list[np.ndarray]() for place, each in enumerate(self.inputs) if patches_of(each)}

        def read(place: int, case: TrainingCase) -> CaseInput:
            return CaseInput(self.inputs[place], case.encodings[place], training.rate_hz)

        for case in cases:
            inputs, wanted = [read(place, case) for place in range(len(self.inputs))], case.targets(len(labels))
            vectors = Encoding.side_by_side([each.on_grid() for each in inputs]).vectors
            examples.append(Examples.of(vectors, case.labels, wanted, len(cases)))
            rows = np.concatenate(spaced_in_phases(rows_of_phases(case.labels), MAX_PICTURES / len(cases)))
            targets.append(wanted[rows])
            for place, gathered in patches.items():
                gathered.append(inputs[place].tokens(inputs[place].of_sample[rows])[:, 1:].astype(np.float16))
        operations = [case.operation or str(number) for number, case in enumerate(cases)]
        classifier, bias_sd = fit_classifier(examples, operations, self.settings)
        patch_weights = {place: _patch_weights(each, targets) for place, each in patches.items()}
        detectors = [
            learn_detector(Lazy(CaseInput.on_grid, Lazy(partial(read, place), cases)), cases, each)
            for place, each in enumerate(self.inputs)
        ]
        config = PhaseConfig(
            taxonomy=training.taxonomy,
            rate_hz=training.rate_hz,
            simulated=training.simulated,
            settings=self.settings,
            order=PhaseOrder.learn([case.timeline(labels, training.rate_hz) for case in cases], labels),
            bias_sd=bias_sd,
            detectors=tuple(detectors),
        )
        return PhaseModel(config, classifier, patch_weights), {"bias_sd": bias_sd}

    @classmethod
    def load(cls, folder: Path, decoder_folder: Path | None = None) -> Recogniser:
        if isinstance(config := PhaseConfig.read(folder / "config.json"), PhaseConfig):
            return PhaseModel.load(config, folder)
        from surgest.recognition.segmenter.model import Segmenter

        return Segmenter.load(folder)

    def memorising(self) -> Self:
        return self.with_settings(PhaseModelSettings(encoders=self.encoders[:1], shrinkage=0.01))

    def training_seconds(self, case_samples: Sequence[float]) -> float:
        return SAMPLE_S * min(sum(case_samples), MAX_SAMPLES)


def _patch_weights(patches: Sequence[np.ndarray], targets: Sequence[np.ndarray]) -> np.ndarray:
    joined = np.concatenate(patches, dtype=np.float32)
    return fit_patch_weights([joined], np.concatenate(targets), whitening_of(joined), PATCH_PENALTY)[0]
