"""What recognisers share that read vectors, calibrate their confidences and detect videos out of distribution."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from surgest.core.errors import InputError
from surgest.core.lazy import Lazy
from surgest.encoders.base import Encoder
from surgest.encoders.encoding import Encoding
from surgest.recognition.calibration import Calibration
from surgest.recognition.out_of_distribution import OutOfDistributionDetector
from surgest.recognition.recogniser import RecogniserConfig, TrainingCase


class SequenceModelConfig(RecogniserConfig):
    """The config.json of such a recogniser."""

    # It has a detector for each encoder.
    detectors: tuple[OutOfDistributionDetector, ...]
    calibration: Calibration = Calibration()

    @property
    def input_widths(self) -> list[int]:
        return [len(each.centres[0]) for each in self.detectors]

    def check_widths(self, encodings: Sequence[Encoding]) -> None:
        """Raise an InputError unless each input that is present has the width that it had in training."""
        # No row is asked for, so that a slow encoder's vectors are not repeated.
        widths = [each.vectors_at(np.arange(0)).shape[1] for each in encodings]
        pairs = zip(encodings, widths, self.input_widths, strict=True)
        if any(width != wanted and len(each.present().samples) for each, width, wanted in pairs):
            raise InputError(f"the recogniser takes vectors of {self.input_widths} values (got {widths})")

    def is_out_of_distribution(self, encodings: Sequence[Encoding]) -> bool:
        return is_unfamiliar(self.detectors, self.inputs, encodings)


def is_unfamiliar(
    detectors: Sequence[OutOfDistributionDetector], inputs: Sequence[Encoder], encodings: Sequence[Encoding]
) -> bool:
    """Return whether any input is unlike those of the training cases, or all are missing."""
    verdicts = [
        detector.is_out_of_distribution(vectors)
        for detector, encoder, encoding in zip(detectors, inputs, encodings, strict=True)
        if len(vectors := encoder.for_detector(encoding.present().vectors))
    ]
    return any(verdicts) or not verdicts


def learn_detector(
    encodings: Sequence[Encoding], cases: Sequence[TrainingCase], encoder: Encoder
) -> OutOfDistributionDetector:
    """Learn an out-of-distribution detector from one encoder's vectors of each case."""
    videos = Lazy(lambda each: encoder.for_detector(each.present().vectors), encodings)
    return OutOfDistributionDetector.learn(videos, [case.site for case in cases], [case.surgeon for case in cases])


def learn_detectors(cases: Sequence[TrainingCase], inputs: Sequence[Encoder]) -> tuple[OutOfDistributionDetector, ...]:
    """Learn a detector for each input, from cases that have them all."""
    stored: list[Any] = [case.encodings for case in cases]
    return tuple(learn_detector(Lazy(itemgetter(index), stored), cases, each) for index, each in enumerate(inputs))
