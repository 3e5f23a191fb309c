"""A case's predicted gestures, as an input. A gesture's label and length tell much of how it went."""

from typing import Literal

import numpy as np

from surgest.core.grid import gesture_numbers, label_indices, runs_of
from surgest.core.timeline import Timeline
from surgest.encoders.base import Encoder
from surgest.encoders.encoding import Encoding
from surgest.recognition.registry import GESTURES


class GestureEncoder(Encoder):
    """The label and the log length of the gesture that a sample lies in, and more of it. A gap counts as a label."""

    source = GESTURES
    version = 2
    looks_ahead = "a gesture's length is known only once it has ended"

    kind: Literal["gestures"] = "gestures"
    labels: tuple[str, ...]

    @property
    def title(self) -> str:
        return "the predicted gestures"

    @property
    def plain_width(self) -> int:
        """Return how many of a vector's first values give just the label and the length."""
        return len(self.labels) + 2

    def encode(self, source: Timeline, samples: np.ndarray, rate_hz: float) -> Encoding:
        if not source:
            return Encoding.missing(samples)
        numbers = gesture_numbers(source, samples, rate_hz)
        starts, stops = np.transpose(runs_of(numbers))
        # A gap's index, -1, picks the last row.
        labels = np.eye(len(self.labels) + 1)[label_indices(source, self.labels, samples[starts], rate_hz)]
        confidences = np.array([*(each.confidence or 0 for each in source), 1])[numbers[starts]]
        lengths = np.log((stops - starts) / rate_hz)
        before, after = (np.pad(lengths, 1, "mean")[shift : shift + len(lengths)] for shift in (0, 2))
        places = np.linspace(0, 1, len(lengths))
        # A surgeon who is slow throughout errs more often.
        pace = np.full(len(lengths), np.mean(np.log([each.duration_s for each in source])))
        context = confidences, before, after, places, pace
        vectors = np.column_stack([labels, lengths, labels * lengths[:, None], *context])
        return Encoding.of(samples, vectors.repeat(stops - starts, axis=0))
