"""Settings of the frame model, and the config.json of a trained one."""

from typing import Any, Literal

from pydantic import Field, PositiveInt

from surgest.encoders.settings import (
    TIMESFORMER_HR,
    BackboneSettings,
    FinetuneSettings,
    InputSettings,
    PictureSettings,
    pictures_for,
)
from surgest.recognition.recogniser import RecogniserConfig
from surgest.recognition.settings import RecogniserSettings
from surgest.training.schedule import Schedule

# Format 1 kept a Hugging Face backbone as a state dict, and not in the library's own layout.
FORMAT_VERSION = 2
# What each profile changes from the defaults. Keys given beside `profile` change it further.
PROFILES: dict[str, dict[str, Any]] = {
    "default": {},
    "quick": {"windows_per_epoch": 2048},
    "paper": {
        "backbone": TIMESFORMER_HR.model_dump(include={"kind", "model", "width", "height"}),
        "finetune": {"mode": "frozen"},
        "head": "linear",
        "width": 768,
        "input_dropout": 0,
        "speed_jitter": 1,
        "overlap": 1,
        # Its 80,000 pictures of each of ten gestures.
        "windows_per_epoch": 50_000,
        "batch_windows": 32,
        "schedule": {"learning_rate": 0.0003},
    },
}


class FrameSettings(RecogniserSettings):
    profiles = PROFILES

    # A set of defaults. `quick` halves the windows of an epoch, and `paper` is TimeSformer-HR.
    profile: Literal["default", "quick", "paper"] = "default"
    # An encoder with which the model learns from pixels, in place of `encode.encoders`.
    backbone: BackboneSettings | None = None
    # How the backbone trains.
    finetune: FinetuneSettings = FinetuneSettings()
    # What turns vectors into probabilities.
    head: Literal["linear", "transformer"] = "transformer"
    # How many samples the head sees together.
    window_samples: int = Field(16, ge=2)
    # The width of the transformer layer, which four attention heads share.
    width: int = Field(64, ge=4, multiple_of=4)
    # The dropout in the head's perceptron.
    dropout: float = Field(0.3, ge=0, lt=1)
    # The dropout of whole inputs.
    input_dropout: float = Field(0.2, ge=0, lt=1)
    # Training windows play up to this many times faster or slower; 1 turns that off.
    speed_jitter: float = Field(1.4, ge=1, le=4)
    # How many windows cover each sample in prediction; 1 is the paper's non-overlapping windows.
    overlap: PositiveInt = 4
    # Raise it for a cohort of many hours.
    windows_per_epoch: PositiveInt = 4096
    # How many windows a batch has.
    batch_windows: PositiveInt = 64
    # How long and how fast it trains.
    schedule: Schedule = Schedule()

    @property
    def pictures(self) -> PictureSettings | None:
        return pictures_for(self.backbone) if self.backbone else None

    @property
    def steps_per_epoch(self) -> int:
        return -(-self.windows_per_epoch // self.batch_windows)


class FrameConfig(RecogniserConfig):
    format_version: int = FORMAT_VERSION
    encoders: tuple[InputSettings, ...]
    # Of the vectors that the head takes.
    input_width: PositiveInt
    settings: FrameSettings
    # Of its backbone, if it has one.
    architecture: dict[str, Any] | None = None

    @property
    def inputs(self) -> tuple[InputSettings, ...]:
        return self.encoders
