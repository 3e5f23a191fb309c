"""Settings of the encoders. They are stored with a model, which needs the same encoding to predict.

Cached encodings are keyed by an encoder's `version`. Raise it when the same settings come to give other values.
"""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from surgest.storage.schema import Settings

Pixels = Annotated[int, Field(ge=32, le=2048)]
# Rows and columns of the cells over which a picture's values are averaged.
Grid = tuple[PositiveInt, PositiveInt]


class OfVideo(Settings):
    source: ClassVar[Literal["video", "sensors"]] = "video"
    added_keys = {"stabilise": False}


class SensorSettings(Settings):
    """The case's sensor table."""

    source: ClassVar[Literal["video", "sensors"]] = "sensors"
    version: ClassVar[int] = 1

    # The case's sensor table.
    kind: Literal["sensors"] = "sensors"
    # The channels to read. Empty takes the cohort's, which a trained model then has written here.
    channels: tuple[str, ...] = ()


class FlowSettings(OfVideo):
    version: ClassVar[int] = 1

    # Optical flow, which says how things move.
    kind: Literal["flow"] = "flow"
    # Pictures are scaled to this width, in pixels.
    width: Pixels = 160
    # Pictures are scaled to this height.
    height: Pixels = 120
    # The rows and columns of each grid of cells over which flow is averaged.
    grids: tuple[Grid, ...] = Field(((1, 2), (3, 4), (6, 8)), min_length=1)
    # Whether the scope's own motion is taken out of the pictures.
    stabilise: bool = False


class EdgeSettings(OfVideo):
    version: ClassVar[int] = 1

    # Edges and brightness, which say where the instruments lie.
    kind: Literal["edges"] = "edges"
    # Pictures are scaled to this width, in pixels.
    width: Pixels = 160
    # Pictures are scaled to this height.
    height: Pixels = 120
    # The rows and columns of the cells over which edges are averaged.
    grid: Grid = (6, 8)
    # Whether the video's mean is subtracted, which removes much of what is particular to its site.
    centre: bool = True
    # It is centred on the mean of so many samples around it, since a scope moves on. Null takes the whole video's.
    centre_samples: PositiveInt | None = 150
    # Whether the scope's own motion is taken out of the pictures.
    stabilise: bool = False


class ImageSettings(OfVideo):
    version: ClassVar[int] = 1

    # The library from which an image model comes.
    kind: Literal["timm", "torchvision", "huggingface"]
    # The library's name for the model, which is downloaded once. For Hugging Face it may be a local folder.
    model: str
    # A module whose output is pooled, such as `layer3`. The default is the last spatial one.
    layer: str | None = None
    # False gives seeded random weights, as a control that needs no download.
    pretrained: bool = True
    # Pictures are scaled to this width. A vision transformer needs a multiple of its patch size.
    width: Pixels = 224
    # Pictures are scaled to this height.
    height: Pixels = 224
    # The rows and columns of the cells over which the feature map is averaged.
    grid: Grid = (2, 3)
    # Whether the video's mean is subtracted. A frame model's `backbone` is never centred.
    centre: bool = True
    # A frozen model runs in bfloat16 on a device that computes it faster.
    half_precision: bool = True
    # Failing that, its convolutions run in int8 where that is faster. Few models bear it.
    int8: bool = False
    # Whether the scope's own motion is taken out of the pictures.
    stabilise: bool = False


class VideoSettings(OfVideo):
    """TimeSformer, VideoMAE or ViViT. The size must be the one that the model was made for."""

    version: ClassVar[int] = 1

    # TimeSformer, VideoMAE or ViViT.
    kind: Literal["video"] = "video"
    # Its name on Hugging Face, or a local folder.
    model: str
    # False gives seeded random weights.
    pretrained: bool = True
    # The width that the model was made for.
    width: Pixels = 224
    # The height that the model was made for.
    height: Pixels = 224
    # How many pictures it sees together.
    clip_samples: int = Field(16, ge=2, le=256)
    # The rows and columns of the cells over which its tokens are averaged.
    grid: Grid = (1, 1)
    # Whether the video's mean is subtracted.
    centre: bool = True
    # Whether the scope's own motion is taken out of the pictures.
    stabilise: bool = False


class PictureSettings(OfVideo):
    """No encoder: the pictures themselves, for a model that learns from pixels."""

    version: ClassVar[int] = 1

    kind: Literal["pictures"] = "pictures"
    width: Pixels
    height: Pixels
    stabilise: bool = False


class FinetuneSettings(Settings):
    # Which of the backbone's weights train. `all` is for random weights.
    mode: Literal["frozen", "last_blocks", "lora", "all"] = "last_blocks"
    # How many blocks train under `last_blocks`.
    blocks: PositiveInt = 2
    # That of the backbone. The head has the schedule's.
    learning_rate: PositiveFloat = 0.0001
    # How many of the last blocks LoRA adapts. Null adapts them all.
    lora_blocks: PositiveInt | None = None
    # The rank of LoRA's updates.
    lora_rank: PositiveInt = 8
    # The scale of LoRA's updates.
    lora_alpha: PositiveInt = 16
    # That of LoRA's weights.
    lora_learning_rate: PositiveFloat = 0.001
    # A training window is enlarged by up to this factor.
    zoom: float = Field(1.2, ge=1, le=4)
    # A training window is turned by up to this angle either way.
    rotation_deg: float = Field(10, ge=0, le=180)
    # A batch goes through in parts of this size, and their gradients add up.
    windows_at_once: PositiveInt = 2
    # Whether to train in half precision where the device has it.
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
