"""The config.json of a trained segmenter."""

from typing import Self

from pydantic import Field, PositiveFloat, model_validator

from surgest.core.settings import Settings
from surgest.encoders.base import Encoder
from surgest.migrations.documents import migrated_segmenter_config
from surgest.recognition.segmenter.choice import Choice
from surgest.recognition.segmenter.priors import GesturePriors
from surgest.recognition.segmenter.settings import NetworkSettings, SegmenterSettings
from surgest.recognition.sequence_model import SequenceModelConfig


class InputPlan(Settings):
    """How a segmenter reads one of its encoders."""

    networks: tuple[NetworkSettings, ...] = Field(min_length=1)
    # Its networks read the mean of so many samples at a time.
    stride: int = Field(1, ge=1)
    # How much the mean of their logits counts beside the other encoders'.
    weight: PositiveFloat = 1.0


class SegmenterConfig(SequenceModelConfig):
    format_version: int = 3
    migrated = staticmethod(migrated_segmenter_config)

    # They name only the encoders that it kept, and have the decoding that it chose.
    settings: SegmenterSettings
    # It has a plan for each of those encoders.
    plans: tuple[InputPlan, ...]
    priors: GesturePriors
    choice: Choice | None = None

    @property
    def inputs(self) -> tuple[Encoder, ...]:
        return self.settings.inputs

    @property
    def offered_inputs(self) -> list[str]:
        return [each.title for each in self.choice.inputs] if self.choice else []

    @property
    def own_choices(self) -> list[str]:
        if self.choice:
            how, *rest = self.choice.sentences()
            taught = " Being distilled, it took its teachers to be right." if self.settings.distillation else ""
            return [how + taught, *rest]
        if not self.settings.self_configuring:
            return []
        if self.settings.start_from:
            return ["It took its inputs and their weights from the bundle that it started from."]
        why = "a fine-tuned encoder has seen every case" if self.settings.finetuned else "it learned from one operation"
        return [f"All its inputs count alike. No case could be held out to choose by, since {why}."]

    @model_validator(mode="after")
    def _check_plans(self) -> Self:
        if len(self.plans) != len(self.settings.encoders):
            raise ValueError(f"it has {len(self.settings.encoders)} encoders, but plans for {len(self.plans)}")
        return self
