"""What image and video models have in common: clips in, one vector for each picture out."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn


class Request(NamedTuple):
    """The network that a library is asked for."""

    name: str
    pretrained: bool
    height: int
    width: int
    # The stored architecture of a Hugging Face model, with which nothing is downloaded.
    architecture: Mapping[str, Any] | None
    clip_samples: int = 1
    # The module whose output is wanted, or None for the last spatial one.
    layer: str | None = None


class Published(NamedTuple):
    """A network as its library gives it."""

    model: nn.Module
    # Maps normalised clips (n, samples, 3, height, width) to maps (n * samples, channels, rows, columns).
    feature_maps: Callable[[Tensor], Tensor]
    mean: Sequence[float]
    std: Sequence[float]
    # What builds the model again with no download.
    architecture: Mapping[str, Any]


class Backbone(nn.Module):
    """Maps pixels (n, samples, 3, height, width) in [0, 1] to vectors (n, samples, width), pooled on a grid."""

    def __init__(self, published: Published, request: Request, grid: tuple[int, int]) -> None:
        super().__init__()
        self.model, self.architecture, self.name = published.model, dict(published.architecture), request.name
        self._feature_maps = published.feature_maps
        self.mean = nn.Buffer(torch.tensor(published.mean).view(-1, 1, 1))
        self.std = nn.Buffer(torch.tensor(published.std).view(-1, 1, 1))
        self.clip_samples, self._size, self._grid = request.clip_samples, (request.height, request.width), grid
        self.eval()

    def train(self, mode: bool = True) -> Self:
        """Stay out of training mode, in which batch statistics would tie a result to how its batch was split up."""
        return super().train(False)

    def pixels(self, pictures: np.ndarray) -> Tensor:
        """Return the pixels (..., 3, height, width) that `forward` takes, from bytes (..., height, width, 3)."""
        return torch.from_numpy(pictures).to(self.mean.device).movedim(-1, -3) / 255

    def blank(self) -> Tensor:
        return torch.zeros(1, 1, 3, *self._size).to(self.mean)

    def noise(self) -> Tensor:
        return torch.rand(self.blank().shape, generator=torch.Generator().manual_seed(0)).to(self.mean)

    @torch.no_grad()
    def try_out(self) -> None:
        """Encode one blank picture, which raises if the network cannot take this size."""
        self(self.blank())

    def forward(self, pixels: Tensor) -> Tensor:
        count, samples = pixels.shape[:2]
        if missing := -samples % self.clip_samples:
            pixels = torch.cat([pixels, pixels[:, -1:].expand(-1, missing, -1, -1, -1)], dim=1)
        maps = self._feature_maps(((pixels - self.mean) / self.std).reshape(-1, self.clip_samples, *pixels.shape[2:]))
        cells = nn.functional.adaptive_avg_pool2d(maps.float(), self._grid)
        return cells.flatten(1).unflatten(0, (count, -1))[:, :samples]
