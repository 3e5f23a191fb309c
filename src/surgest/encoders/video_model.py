"""TimeSformer, VideoMAE or ViViT, as an encoder."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from surgest.encoders.backbone import Architecture, BackboneEncoder
from surgest.encoders.base import EncodeBatch, Pixels
from surgest.encoders.grids import Grid

if TYPE_CHECKING:
    from surgest.encoders.backbones.network import Backbone


class VideoModelEncoder(BackboneEncoder):
    """A video model, whose pictures must have the size that it was made for."""

    version = 1
    pictures_seen = None
    looks_ahead = "a video model sees the later pictures of its clip"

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

    @property
    def clip_length(self) -> int:
        return self.clip_samples

    def build(self, architecture: Architecture | None) -> "Backbone":
        from surgest.encoders.backbones.network import Backbone, Request
        from surgest.encoders.backbones.video_models import load_video_model

        request = Request(self.model, self.pretrained, self.height, self.width, architecture, self.clip_samples)
        return Backbone(load_video_model(request), request, self.grid)

    def freeze(self, backbone: "Backbone") -> EncodeBatch:
        from surgest.encoders.backbones.frozen import FrozenBackbone

        return FrozenBackbone(backbone)


TIMESFORMER_HR = VideoModelEncoder(model="facebook/timesformer-hr-finetuned-ssv2", width=448, height=448)
PAPER_BACKBONES = (
    TIMESFORMER_HR,
    VideoModelEncoder(model="facebook/timesformer-hr-finetuned-k400", width=448, height=448),
    VideoModelEncoder(model="MCG-NJU/videomae-base-finetuned-ssv2"),
    VideoModelEncoder(model="google/vivit-b-16x2-kinetics400"),
)
