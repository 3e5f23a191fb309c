"""Oriented edges (after Dalal and Triggs 2005), brightness and change, pooled on a grid. It needs no download.

Flow says how the instruments move. This says where they lie, and which way they point.
"""

from typing import Literal

import numpy as np
from pydantic import PositiveInt

from surgest.encoders.base import EncodeBatch, Pixels, Variation, VideoEncoder
from surgest.encoders.grids import CellShape, Grid, mean_in_cells, moved_maps, picture_pairs

# Four orientations, their mean, the brightness, and the change since the sample before.
VALUES_PER_CELL = 7
# These bring the mean and the brightness to about the spread of the others.
STRENGTH_GAIN, BRIGHTNESS_GAIN = 1 / 3, 1 / 40
DIAGONAL = 0.5**0.5


class EdgeEncoder(VideoEncoder):
    version = 1
    is_grey = True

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

    @property
    def title(self) -> str:
        return "edges and brightness"

    @property
    def is_centred(self) -> bool:
        return self.centre

    @property
    def centring_samples(self) -> int | None:
        return self.centre_samples

    @property
    def cell_shape(self) -> CellShape:
        return CellShape(*self.grid, VALUES_PER_CELL)

    def load(self, rate_hz: float) -> EncodeBatch:
        # This is imported late, since reading params.yaml imports this module.
        import cv2

        cv2.setNumThreads(1)

        def pooled(before: np.ndarray, picture: np.ndarray) -> np.ndarray:
            across, down = cv2.spatialGradient(picture)
            maps = np.array([across, down, across + down, across - down, picture, cv2.absdiff(picture, before)])
            return mean_in_cells(np.abs(maps, out=maps).astype(np.float32), self.grid)

        def encode(pictures: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
            cells = np.stack([pooled(*pair) for pair in picture_pairs(pictures, previous)]).transpose(0, 2, 3, 1)
            cells[..., 2:4] *= DIAGONAL
            edges, brightness, change = np.sqrt(cells[..., :4]), cells[..., 4:5], np.sqrt(cells[..., 5:])
            # Orientations are taken against their mean, which parts a shaft's direction from the light on it.
            strength = edges.mean(axis=-1, keepdims=True)
            values = edges - strength, STRENGTH_GAIN * strength, BRIGHTNESS_GAIN * brightness, change
            return np.concatenate(values, axis=-1).reshape(len(pictures), -1)

        return encode

    def augmented(self, vectors: np.ndarray, variation: Variation) -> np.ndarray:
        return self.moved(vectors, *variation.draw_view())

    def moved(self, vectors: np.ndarray, shift: np.ndarray, zoom: float) -> np.ndarray:
        """Return vectors (n, width) as from a camera that is moved by `shift` (down, right) and zoomed."""
        return moved_maps(vectors.reshape(-1, *self.cell_shape), shift, zoom).reshape(vectors.shape)


# The default edges. Their grid is fine enough for convolutions to find shapes in it.
EDGES = EdgeEncoder(grid=(12, 16), stabilise=True)
