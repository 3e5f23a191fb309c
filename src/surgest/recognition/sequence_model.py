"""What recognisers share that read vectors, calibrate their confidences and detect videos out of distribution."""

from collections.abc import Sequence

from surgest.core.errors import InputError
from surgest.core.lazy import Lazy
from surgest.encoders.encoding import Encoding
from surgest.recognition.calibration import Calibration
from surgest.recognition.out_of_distribution import OutOfDistributionDetector
from surgest.recognition.recogniser import RecogniserConfig, TrainingCase


class SequenceModelConfig(RecogniserConfig):
    # One for each encoder.
    detectors: tuple[OutOfDistributionDetector, ...]
    calibration: Calibration = Calibration()

    @property
    def input_widths(self) -> list[int]:
        return [len(each.centres[0]) for each in self.detectors]

    def check_widths(self, encodings: Sequence[Encoding]) -> None:
        if (widths := [each.vectors.shape[1] for each in encodings]) != self.input_widths:
            raise InputError(f"the recogniser takes vectors of {self.input_widths} values (got {widths})")

    def is_out_of_distribution(self, encodings: Sequence[Encoding]) -> bool:
        pairs = zip(self.detectors, encodings, strict=True)
        return any(detector.is_out_of_distribution(encoding.vectors) for detector, encoding in pairs)


def learn_detector(encodings: Sequence[Encoding], cases: Sequence[TrainingCase]) -> OutOfDistributionDetector:
    """From one encoder's vectors of each case."""
    videos = Lazy(lambda each: each.vectors, encodings)
    return OutOfDistributionDetector.learn(videos, [case.site for case in cases], [case.surgeon for case in cases])
