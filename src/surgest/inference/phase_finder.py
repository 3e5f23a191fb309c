"""The phase model of a workspace or a bundle, run on a whole operation."""

from dataclasses import replace
from pathlib import Path

from surgest.core.timeline import WHOLE_RECORDING, Timeline, window_until
from surgest.encoders.base import encode_sources
from surgest.encoders.cache import CachedEncoders
from surgest.inference.bundle import Models
from surgest.recognition.phases import StudiedStep
from surgest.recognition.registry import PHASES
from surgest.video.recording import Recording


class PhaseFinder:
    def __init__(self, models: Models, cache: Path) -> None:
        self._model = models.load(PHASES)
        config = self._model.config
        self.taxonomy, self.step = config.taxonomy, StudiedStep.read(StudiedStep.file(models.folder / PHASES))
        self._encoders = CachedEncoders(config.inputs, config.rate_hz, cache, models.stored_encoders())

    def is_whole(self, recording: Recording) -> bool:
        """Whether it is long enough to be taken for an operation, and not for a clip of one."""
        return recording.duration_s >= self.step.shortest_operation_s / 2

    def phases(self, recording: Recording, key: str, bar: str | None = None) -> Timeline:
        """Those of an unfamiliar video have a confidence of 0."""
        config, sources = self._model.config, {"video": self._encoders.source(recording, key, WHOLE_RECORDING, bar)}
        outputs = encode_sources(config.inputs, sources, WHOLE_RECORDING, recording.duration_s, config.rate_hz)
        encodings = self._model.encode([outputs[each] for each in config.inputs])
        phases = self._model.recognise(encodings, window_until(WHOLE_RECORDING, recording.duration_s))[1]
        if self._model.is_out_of_distribution(encodings):
            return Timeline(replace(each, confidence=0.0) for each in phases)
        return phases
