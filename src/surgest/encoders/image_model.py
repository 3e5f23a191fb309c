"""An image model from timm, torchvision or Hugging Face, as an encoder."""

from typing import TYPE_CHECKING, Literal

from surgest.encoders.backbone import Architecture, BackboneEncoder
from surgest.encoders.base import EncodeBatch, Pixels
from surgest.encoders.grids import Grid

if TYPE_CHECKING:
    from surgest.encoders.backbones.network import Backbone


class ImageModelEncoder(BackboneEncoder):
    version = 1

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

    def build(self, architecture: Architecture | None) -> "Backbone":
        from surgest.encoders.backbones.image_models import LIBRARIES
        from surgest.encoders.backbones.network import Backbone, Request

        request = Request(self.model, self.pretrained, self.height, self.width, architecture, layer=self.layer)
        backbone = Backbone(LIBRARIES[self.kind](request), request, self.grid)
        # Few of these models state the sizes that they take, so it is tried.
        backbone.try_out()
        return backbone

    def freeze(self, backbone: "Backbone") -> EncodeBatch:
        from surgest.encoders.backbones.frozen import frozen_image_model

        return frozen_image_model(backbone, self.half_precision, self.int8)

    def weights_hash(self) -> str | None:
        return super().weights_hash() if self.kind == "huggingface" else None


RESNET = ImageModelEncoder(kind="timm", model="resnet18.a1_in1k", layer="layer3", width=160, height=120, int8=True)
VIT = ImageModelEncoder(kind="huggingface", model="google/vit-base-patch16-224")
DINOV2 = ImageModelEncoder(kind="huggingface", model="facebook/dinov2-with-registers-small")
