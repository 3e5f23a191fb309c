"""The config.json of a trained segmenter."""

from surgest.encoders.base import Encoder
from surgest.migrations.documents import migrated_segmenter_config
from surgest.recognition.segmenter.priors import GesturePriors
from surgest.recognition.segmenter.settings import SegmenterSettings
from surgest.recognition.sequence_model import SequenceModelConfig


class SegmenterConfig(SequenceModelConfig):
    format_version: int = 2
    migrated = staticmethod(migrated_segmenter_config)

    settings: SegmenterSettings
    priors: GesturePriors

    @property
    def inputs(self) -> tuple[Encoder, ...]:
        return self.settings.inputs
