"""Convolutions over an input's grid of cells, which learn an instrument's shape and motion wherever it lies."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from surgest.encoders.grids import CellShape, cell_shares
from surgest.training.device import half_type

# The channels of the two convolutions, each of which halves the grid.
CHANNELS = 32, 48
# Their output is averaged on this grid, which keeps left from right.
POOLED_GRID = 2, 3
# A coarser grid shows no shapes, and is read by one linear layer.
MIN_CELLS_PER_SIDE = 8
# PyTorch compiles a kernel for each number of samples, so that number is rounded up to a multiple of this.
SAMPLE_MULTIPLE = 16


class SpatialProjection(nn.Module):
    """Maps vectors (samples, input_width), which begin with cells of this shape, to features (samples, width)."""

    def __init__(self, cells: CellShape, input_width: int, width: int) -> None:
        super().__init__()
        self._cells, (first, second) = cells, CHANNELS
        self.convolve = nn.Sequential(
            nn.Conv2d(cells.values, first, 4, stride=2, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(first, second, 3, stride=2, padding=1),
            nn.ReLU(inplace=True),
        )
        sides = ((side // 2 + 1) // 2 for side in (cells.rows, cells.columns))
        self.pooling = nn.Buffer(torch.from_numpy(np.kron(*map(cell_shares, POOLED_GRID, sides))), persistent=False)
        self.join = nn.Linear(second * (len(self.pooling) + 1) + input_width - math.prod(cells), width)

    def forward(self, vectors: Tensor) -> Tensor:
        count, size = len(vectors), math.prod(self._cells)
        cells = nn.functional.pad(vectors[:, :size], (0, 0, 0, -count % SAMPLE_MULTIPLE if count > 1 else 0))
        with torch.autocast(cells.device.type, torch.bfloat16, self.training and half_type() == torch.bfloat16):
            maps = self.convolve(cells.reshape(-1, *self._cells).permute(0, 3, 1, 2))
        # The channels stay last in memory, in the gradients too, which is faster.
        maps = maps.permute(0, 2, 3, 1).flatten(1, 2)[:count].float()
        means = self.pooling.expand(count, -1, -1).bmm(maps).flatten(1)
        # An instrument's tip is a few cells, which a mean would drown.
        return self.join(torch.cat([means, maps.amax(1), vectors[:, size:]], dim=1))
