"""Oriented edges (after Dalal and Triggs 2005), brightness and change, pooled on a grid. It needs no download.

Flow says how the instruments move. This says where they lie, and which way they point.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from surgest.encoders.flow import picture_pairs
from surgest.encoders.grids import moved_cells
from surgest.encoders.settings import EdgeSettings

# Four orientations, their mean, the brightness, and the change since the sample before.
VALUES_PER_CELL = 7
# These bring the mean and the brightness to about the spread of the others.
STRENGTH_GAIN, BRIGHTNESS_GAIN = 1 / 3, 1 / 40
DIAGONAL = 0.5**0.5


class EdgeEncoder:
    def __init__(self, settings: EdgeSettings) -> None:
        cv2.setNumThreads(1)
        self._cells = settings.grid[::-1]

    def encode(self, pictures: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        cells = np.stack([self._pooled(pair) for pair in picture_pairs(pictures, previous)])
        edges, brightness, change = np.sqrt(cells[..., :4]), cells[..., 4:5], np.sqrt(cells[..., 5:])
        # Orientations are taken against their mean, which parts a shaft's direction from the light on it.
        strength = edges.mean(axis=-1, keepdims=True)
        values = edges - strength, STRENGTH_GAIN * strength, BRIGHTNESS_GAIN * brightness, change
        return np.concatenate(values, axis=-1).reshape(len(pictures), -1)

    def _pooled(self, pair: Sequence[np.ndarray]) -> np.ndarray:
        before, picture = (each.astype(np.float32) for each in pair)
        across, down = cv2.Sobel(picture, -1, 1, 0), cv2.Sobel(picture, -1, 0, 1)
        maps = across, down, (across + down) * DIAGONAL, (across - down) * DIAGONAL, picture, picture - before
        return np.dstack([cv2.resize(np.abs(each), self._cells, interpolation=cv2.INTER_AREA) for each in maps])


def moved_edges(vectors: np.ndarray, settings: EdgeSettings, shift: np.ndarray, zoom: float) -> np.ndarray:
    """Vectors (n, width) from a camera that is moved by `shift` (down, right) and zoomed."""
    cells = vectors.reshape(len(vectors), -1, VALUES_PER_CELL)
    return (moved_cells(settings.grid, settings.grid, shift, zoom) @ cells).reshape(vectors.shape)
