"""What image and video models have in common: clips in, one vector for each picture out."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from surgest.encoders.grids import Pooling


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


class Features(NamedTuple):
    """What a network makes of some pictures."""

    # Their shape is (pictures, channels, rows, columns).
    maps: Tensor
    # Their shape is (pictures, channels), if the network has any.
    class_tokens: Tensor | None = None

    def pooled(self, pooling: Pooling, grid: tuple[int, int]) -> Tensor:
        """Return one vector (pictures, width) for each picture. The map's mean stands in for a missing class token."""
        maps = self.maps.float()
        if pooling == "cells":
            return nn.functional.adaptive_avg_pool2d(maps, grid).flatten(1)
        whole = maps.mean((2, 3)) if self.class_tokens is None else self.class_tokens.float()
        if pooling == "summary":
            return torch.cat([whole, maps.mean((2, 3)), maps.amax((2, 3))], dim=1)
        return torch.cat([whole, nn.functional.adaptive_avg_pool2d(maps, grid).movedim(1, -1).flatten(1)], dim=1)


class Published(NamedTuple):
    """A network as its library gives it."""

    model: nn.Module
    # Maps normalised clips (n, samples, 3, height, width) to the features of their n * samples pictures.
    features: Callable[[Tensor], Features]
    mean: Sequence[float]
    std: Sequence[float]
    # What builds the model again with no download.
    architecture: Mapping[str, Any]


class Backbone(nn.Module):
    """Maps pixels (n, samples, 3, height, width) in [0, 1] to vectors (n, samples, width)."""

    def __init__(
        self, published: Published, request: Request, grid: tuple[int, int], pooling: Pooling = "cells"
    ) -> None:
        super().__init__()
        self.model, self.architecture, self.name = published.model, dict(published.architecture), request.name
        self._features, self._pooling = published.features, pooling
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
        features = self._features(((pixels - self.mean) / self.std).reshape(-1, self.clip_samples, *pixels.shape[2:]))
        return features.pooled(self._pooling, self._grid).unflatten(0, (count, -1))[:, :samples]
