"""Settings of the encoders. They are stored with a model, which needs the same encoding to predict."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from surgest.storage.schema import Settings

Pixels = Annotated[int, Field(ge=32, le=2048)]
# Rows and columns of the cells over which a picture's values are averaged.
Grid = tuple[PositiveInt, PositiveInt]


class FlowSettings(Settings):
    kind: Literal["flow"] = "flow"
    width: Pixels = 160
    height: Pixels = 120
    grids: tuple[Grid, ...] = Field(((1, 2), (3, 4), (6, 8)), min_length=1)


class ImageSettings(Settings):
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


EncoderSettings = Annotated[FlowSettings | ImageSettings, Field(discriminator="kind")]
