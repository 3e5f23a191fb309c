"""A recogniser, with the one whose detector says whether a video is unlike those that they learned from."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from surgest.core.timeline import Timeline, Window
from surgest.encoders.base import Encoder, channels_read
from surgest.encoders.cache import CachedEncoders
from surgest.encoders.encoding import Encoded
from surgest.inference.bundle import Models
from surgest.recognition.method import has_inputs
from surgest.recognition.probabilities import Probabilities
from surgest.recognition.registry import judge_of, method_type

UNJUDGED = "These models have no out-of-distribution detector, so a video unlike their training videos is not noticed."


class JudgedRecogniser:
    def __init__(self, models: Models) -> None:
        name, judge = models.config.recogniser, judge_of(models.config.recogniser)
        self._models, self._recogniser = models, models.load(name)
        self.judge = self._recogniser if judge == name else models.load(judge) if models.has(judge) else None
        self.config, self.takes_missing_inputs = self._recogniser.config, method_type(name).takes_missing_inputs
        # All that the two read.
        self.inputs = list(dict.fromkeys([*self.config.inputs, *(self.judge.config.inputs if self.judge else ())]))
        self.channels = channels_read(self.inputs)

    def can_read(self, cases: pd.DataFrame) -> pd.Series:
        return has_inputs(cases, self.config.inputs, self.takes_missing_inputs)

    def encoders(self, cache: Path) -> CachedEncoders:
        """Of all that the two read of a video."""
        return CachedEncoders(self.inputs, self.config.rate_hz, cache, self._models.stored_encoders())

    def recognise(self, found: Mapping[Encoder, Encoded], window: Window) -> tuple[Probabilities, Timeline, bool]:
        """With whether the video is unfamiliar."""
        encodings = self._recogniser.encode([found[each] for each in self.config.inputs])
        probabilities, timeline = self._recogniser.recognise(encodings, window)
        if self.judge and self.judge is not self._recogniser:
            encodings = [found[each] for each in self.judge.config.inputs]
        return probabilities, timeline, self.judge is not None and self.judge.is_out_of_distribution(encodings)
