"""Settings of the frame model, and the config.json of a trained one."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from surgest.encoders.settings import EncoderSettings
from surgest.storage.schema import Settings, Stored
from surgest.taxonomy import Taxonomy
from surgest.training.schedule import Schedule


class FrameSettings(Settings):
    head: Literal["linear", "transformer"] = "transformer"
    window_samples: int = Field(16, ge=2)
    # Four attention heads share this width.
    width: int = Field(64, ge=4, multiple_of=4)
    dropout: float = Field(0.3, ge=0, lt=1)
    input_dropout: float = Field(0.2, ge=0, lt=1)
    # Training windows play up to this many times faster or slower; 1 turns that off.
    speed_jitter: float = Field(1.4, ge=1, le=4)
    # How many windows cover each sample in prediction; 1 is the paper's non-overlapping windows.
    overlap: PositiveInt = 4
    windows_per_epoch: PositiveInt = 4096
    batch_windows: PositiveInt = 64
    schedule: Schedule = Schedule()


class FrameConfig(Stored):
    taxonomy: Taxonomy
    rate_hz: PositiveFloat
    encoders: tuple[EncoderSettings, ...]
    input_width: PositiveInt
    settings: FrameSettings
    # Whether any case it learned from was simulated.
    simulated: bool
