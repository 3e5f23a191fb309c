"""What a picture looks like, as oriented edges and colour on a grid (after Dalal and Triggs 2005). No download."""

import cv2
import numpy as np

from surgest.encoders.grids import moved_cells
from surgest.encoders.settings import EdgeSettings

# Four orientations, their mean, brightness and redness.
VALUES_PER_CELL = 7
# Brings brightness and redness to about the spread of the edges.
COLOUR_GAINS = (1 / 40, 1 / 10)
DIAGONAL = 0.5**0.5


class EdgeEncoder:
    def __init__(self, settings: EdgeSettings) -> None:
        cv2.setNumThreads(1)
        self._cells = settings.grid[::-1]

    def encode(self, pictures: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        cells = np.stack([self._pooled(picture) for picture in pictures])
        edges, (grey, red) = np.sqrt(cells[..., :4]), np.moveaxis(cells[..., 4:], -1, 0)
        # Orientations are taken against their mean, which parts a shaft's direction from the light on it.
        strength = edges.mean(axis=-1, keepdims=True)
        colours = np.stack([grey, red - grey], axis=-1) * COLOUR_GAINS
        return np.concatenate([edges - strength, strength / 3, colours], axis=-1).reshape(len(pictures), -1)

    def _pooled(self, picture: np.ndarray) -> np.ndarray:
        grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
        across, down = cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1)
        gradients = across, down, (across + down) * DIAGONAL, (across - down) * DIAGONAL
        maps = [*map(np.abs, gradients), grey, picture[..., 0].astype(np.float32)]
        return np.dstack([cv2.resize(each, self._cells, interpolation=cv2.INTER_AREA) for each in maps])


def moved_edges(vectors: np.ndarray, settings: EdgeSettings, shift: np.ndarray, zoom: float) -> np.ndarray:
    """Vectors (n, width) from a camera that is moved by `shift` (down, right) and zoomed."""
    cells = vectors.reshape(len(vectors), -1, VALUES_PER_CELL)
    return (moved_cells(settings.grid, settings.grid, shift, zoom) @ cells).reshape(vectors.shape)
