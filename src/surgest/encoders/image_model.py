"""An image model from timm, torchvision or Hugging Face, as an encoder."""

import math
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from surgest.encoders.backbone import Architecture, BackboneEncoder
from surgest.encoders.base import EncodeBatch, Pixels
from surgest.encoders.checkpoint import Checkpoint
from surgest.encoders.grids import Grid, Pooling

if TYPE_CHECKING:
    from surgest.encoders.backbones.network import Backbone


class ImageModelEncoder(BackboneEncoder):
    version = 1
    pictures_seen = 1

    # The library from which an image model comes.
    kind: Literal["timm", "torchvision", "huggingface"]
    # The library's name for the model, which is downloaded once. For Hugging Face it may be a local folder.
    model: str
    # A checkpoint on disk, in place of the published weights of a timm or torchvision model.
    weights: Checkpoint | None = Field(None, exclude_if=lambda weights: weights is None)
    # A module whose output is pooled, such as `layer3`. The default is the last spatial one.
    layer: str | None = None
    # False gives seeded random weights, as a control that needs no download. It does not bear on `weights`.
    pretrained: bool = True
    # Pictures are scaled to this width. A vision transformer needs a multiple of its patch size.
    width: Pixels = 224
    # Pictures are scaled to this height.
    height: Pixels = 224
    # It encodes one picture in so many seconds, and holds that vector until the next. Null encodes every sample.
    every_s: PositiveFloat | None = Field(None, exclude_if=lambda every_s: every_s is None)
    # `cells` takes the feature map's mean in each cell of the `grid`. `summary` takes the class token, and each
    # channel's mean and maximum, in which an instrument's tip still shows. `tokens` takes the class token and then
    # each cell, one after another.
    pooling: Pooling = Field("cells", exclude_if=lambda pooling: pooling == "cells")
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

    @property
    def title(self) -> str:
        return super().title + (" with weights from a checkpoint" if self.weights else "")

    @property
    def max_rate_hz(self) -> float:
        return 1 / self.every_s if self.every_s else math.inf

    def value_settings(self) -> dict[str, Any]:
        # A checkpoint counts by its content, so it may be moved or renamed.
        weights = {"weights": self.weights.model_dump(exclude={"file"})} if self.weights else {}
        return {key: value for key, value in super().value_settings().items() if key != "every_s"} | weights

    def build(self, architecture: Architecture | None) -> "Backbone":
        from surgest.encoders.backbones.checkpoints import load_checkpoint
        from surgest.encoders.backbones.image_models import LIBRARIES
        from surgest.encoders.backbones.network import Backbone, Request

        downloads = self.pretrained and not self.weights
        request = Request(self.model, downloads, self.height, self.width, architecture, layer=self.layer)
        backbone = Backbone(LIBRARIES[self.kind](request), request, self.grid, self.pooling)
        # Few of these models state the sizes that they take, so it is tried.
        backbone.try_out()
        if self.weights and architecture is None:
            load_checkpoint(backbone, self.weights)
        return backbone

    def freeze(self, backbone: "Backbone") -> EncodeBatch:
        from surgest.encoders.backbones.frozen import frozen_image_model

        return frozen_image_model(backbone, self.half_precision, self.int8)

    def weights_hash(self) -> str | None:
        if self.weights:
            return self.weights.content_hash()
        return super().weights_hash() if self.kind == "huggingface" else None

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if self.weights and self.kind == "huggingface":
            raise ValueError("`weights` is for timm and torchvision; a Hugging Face `model` may be a local folder")
        return self


RESNET = ImageModelEncoder(kind="timm", model="resnet18.a1_in1k", layer="layer3", width=160, height=120, int8=True)
VIT = ImageModelEncoder(kind="huggingface", model="google/vit-base-patch16-224")
DINOV2 = ImageModelEncoder(kind="huggingface", model="facebook/dinov2-with-registers-small")
# The default image model. Its pictures have the shape of an endoscope's, and 9 rows of 16 patches.
IMAGE_MODEL = DINOV2.model_copy(update={"width": 224, "height": 126, "every_s": 1.0, "pooling": "summary"})
# The same, with every patch.
PATCHES = IMAGE_MODEL.model_copy(update={"pooling": "tokens", "grid": (9, 16), "centre": False})
