"""What image and video models have in common: clips in, one vector for each picture out."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from surgest.encoders.settings import BackboneSettings


class Published(NamedTuple):
    model: nn.Module
    # Maps normalised clips (n, samples, 3, height, width) to maps (n * samples, channels, rows, columns).
    feature_maps: Callable[[Tensor], Tensor]
    mean: Sequence[float]
    std: Sequence[float]
    # What builds the model again with no download.
    architecture: Mapping[str, Any]


class Backbone(nn.Module):
    """Maps pixels (n, samples, 3, height, width) in [0, 1] to vectors (n, samples, width), pooled on a grid."""

    def __init__(self, published: Published, settings: BackboneSettings) -> None:
        super().__init__()
        self.model, self.architecture, self.settings = published.model, dict(published.architecture), settings
        self._feature_maps = published.feature_maps
        self.mean = nn.Buffer(torch.tensor(published.mean).view(-1, 1, 1))
        self.std = nn.Buffer(torch.tensor(published.std).view(-1, 1, 1))
        self.clip_samples = settings.clip_samples if settings.kind == "video" else 1
        self.eval()

    def train(self, mode: bool = True) -> Self:
        """Never in training mode: batch statistics would tie a result to how its batch was split up."""
        return super().train(False)

    def pixels(self, pictures: np.ndarray) -> Tensor:
        """From bytes (..., height, width, 3)."""
        return torch.from_numpy(pictures).to(self.mean.device).movedim(-1, -3) / 255

    def blank(self) -> Tensor:
        return torch.zeros(1, 1, 3, self.settings.height, self.settings.width).to(self.mean)

    def noise(self) -> Tensor:
        return torch.rand(self.blank().shape, generator=torch.Generator().manual_seed(0)).to(self.mean)

    def forward(self, pixels: Tensor) -> Tensor:
        count, samples = pixels.shape[:2]
        if missing := -samples % self.clip_samples:
            pixels = torch.cat([pixels, pixels[:, -1:].expand(-1, missing, -1, -1, -1)], dim=1)
        maps = self._feature_maps(((pixels - self.mean) / self.std).reshape(-1, self.clip_samples, *pixels.shape[2:]))
        cells = nn.functional.adaptive_avg_pool2d(maps.float(), self.settings.grid)
        return cells.flatten(1).unflatten(0, (count, -1))[:, :samples]
