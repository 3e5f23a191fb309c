"""Settings of the encoders. They are stored with a model, which needs the same encoding to predict.

Cached encodings are keyed by an encoder's `version`. Raise it when the same settings come to give other values.
"""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from surgest.storage.schema import Settings

Pixels = Annotated[int, Field(ge=32, le=2048)]
# Rows and columns of the cells over which a picture's values are averaged.
Grid = tuple[PositiveInt, PositiveInt]
# Whether the scope's own motion is taken out. Written only where set, so that stored hashes still match.
Stabilise = Annotated[bool, Field(exclude_if=lambda asked: not asked)]


class OfVideo(Settings):
    source: ClassVar[Literal["video", "sensors"]] = "video"


class SensorSettings(Settings):
    """The case's sensor table."""

    source: ClassVar[Literal["video", "sensors"]] = "sensors"
    version: ClassVar[int] = 1

    kind: Literal["sensors"] = "sensors"
    # Empty takes the cohort's. A trained model has them written here.
    channels: tuple[str, ...] = ()


class FlowSettings(OfVideo):
    version: ClassVar[int] = 1

    kind: Literal["flow"] = "flow"
    width: Pixels = 160
    height: Pixels = 120
    grids: tuple[Grid, ...] = Field(((1, 2), (3, 4), (6, 8)), min_length=1)
    stabilise: Stabilise = False


class EdgeSettings(OfVideo):
    version: ClassVar[int] = 1

    kind: Literal["edges"] = "edges"
    width: Pixels = 160
    height: Pixels = 120
    grid: Grid = (6, 8)
    centre: bool = True
    # It is centred on the mean of so many samples around it, since a scope moves on. Null takes the whole video's.
    centre_samples: PositiveInt | None = 150
    stabilise: Stabilise = False


class ImageSettings(OfVideo):
    version: ClassVar[int] = 1

    kind: Literal["timm", "torchvision", "huggingface"]
    # The library's name for the model; for Hugging Face also a local folder.
    model: str
    # A module whose output is pooled, such as `layer3`. The default is the last spatial one.
    layer: str | None = None
    # False gives seeded random weights, as a control that needs no download.
    pretrained: bool = True
    width: Pixels = 224
    height: Pixels = 224
    grid: Grid = (2, 3)
    # Subtracting the video's mean removes much of what is particular to its site and patient.
    centre: bool = True
    # A frozen model runs in bfloat16 on a device that computes it faster.
    half_precision: bool = True
    # Failing that, its convolutions run in int8 where that is faster. Few models bear it.
    int8: bool = False
    stabilise: Stabilise = False


class VideoSettings(OfVideo):
    """TimeSformer, VideoMAE or ViViT. The size must be the one that the model was made for."""

    version: ClassVar[int] = 1

    kind: Literal["video"] = "video"
    # Its name on Hugging Face, or a local folder.
    model: str
    pretrained: bool = True
    width: Pixels = 224
    height: Pixels = 224
    clip_samples: int = Field(16, ge=2, le=256)
    grid: Grid = (1, 1)
    centre: bool = True
    stabilise: Stabilise = False


class PictureSettings(OfVideo):
    """No encoder: the pictures themselves, for a model that learns from pixels."""

    version: ClassVar[int] = 1

    kind: Literal["pictures"] = "pictures"
    width: Pixels
    height: Pixels
    stabilise: Stabilise = False


class FinetuneSettings(Settings):
    mode: Literal["frozen", "last_blocks", "lora", "all"] = "last_blocks"
    blocks: PositiveInt = 2
    learning_rate: PositiveFloat = 0.0001
    # Null adapts every block.
    lora_blocks: PositiveInt | None = None
    lora_rank: PositiveInt = 8
    lora_alpha: PositiveInt = 16
    lora_learning_rate: PositiveFloat = 0.001
    # A window is enlarged by up to this factor, and turned by up to this angle either way.
    zoom: float = Field(1.2, ge=1, le=4)
    rotation_deg: float = Field(10, ge=0, le=180)
    # A batch goes through in parts of this size, and their gradients add up.
    windows_at_once: PositiveInt = 2
    mixed_precision: bool = True


BackboneSettings = Annotated[ImageSettings | VideoSettings, Field(discriminator="kind")]
EncoderSettings = Annotated[FlowSettings | EdgeSettings | ImageSettings | VideoSettings, Field(discriminator="kind")]
FrozenSettings = Annotated[
    FlowSettings | EdgeSettings | ImageSettings | VideoSettings | SensorSettings, Field(discriminator="kind")
]
PictureInput = FlowSettings | EdgeSettings | ImageSettings | VideoSettings | PictureSettings
# What a model reads of a case.
InputSettings = Annotated[
    FlowSettings | EdgeSettings | ImageSettings | VideoSettings | SensorSettings | PictureSettings,
    Field(discriminator="kind"),
]

TIMESFORMER_HR = VideoSettings(model="facebook/timesformer-hr-finetuned-ssv2", width=448, height=448)
PAPER_BACKBONES = (
    TIMESFORMER_HR,
    VideoSettings(model="facebook/timesformer-hr-finetuned-k400", width=448, height=448),
    VideoSettings(model="MCG-NJU/videomae-base-finetuned-ssv2"),
    VideoSettings(model="google/vivit-b-16x2-kinetics400"),
)


def pictures_for(backbone: BackboneSettings) -> PictureSettings:
    return PictureSettings(width=backbone.width, height=backbone.height, stabilise=backbone.stabilise)


def is_centred(settings: InputSettings) -> bool:
    return isinstance(settings, EdgeSettings | ImageSettings | VideoSettings) and settings.centre


def centring_samples(settings: InputSettings) -> int | None:
    """None where the mean is that of the whole video."""
    return settings.centre_samples if isinstance(settings, EdgeSettings) else None
