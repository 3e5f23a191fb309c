"""Optical flow between neighbouring samples, pooled on grids. It needs no download.

OpenCV is imported late, since reading params.yaml imports this module.
"""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from surgest.encoders.base import EncodeBatch, Pixels, Variation, VideoEncoder
from surgest.encoders.grids import CellShape, Grid, cell_shares, mean_in_cells, moved_cells, picture_pairs, rolled_cells

# The camera's motion is on the scale of the least spread that inputs are standardised by. A network that learned
# from a fixed camera has untrained weights for it, which larger values would blow up.
CAMERA_GAIN = 0.005


class FlowEncoder(VideoEncoder):
    """Flow in four directions for each cell. If it is stabilised, the scope's own motion follows in eight values."""

    version = 1
    is_grey = True

    # Optical flow, which says how things move.
    kind: Literal["flow"] = "flow"
    # Pictures are scaled to this width, in pixels.
    width: Pixels = 160
    # Pictures are scaled to this height.
    height: Pixels = 120
    # The rows and columns of each grid of cells over which flow is averaged.
    grids: tuple[Grid, ...] = Field(((1, 2), (3, 4), (6, 8)), min_length=1)
    # Whether the scope's own motion is taken out of the pictures.
    stabilise: bool = False

    @property
    def title(self) -> str:
        return "optical flow"

    @property
    def cell_shape(self) -> CellShape:
        return CellShape(*self.grids[0], 4)

    def load(self, rate_hz: float) -> EncodeBatch:
        import cv2

        # Batches run side by side already, and OpenCV's own threads only get in their way.
        cv2.setNumThreads(1)

        def encode(pictures: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
            # OpenCV's estimator keeps buffers, so threads cannot share one.
            estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
            flows = (estimator.calc(*pair, None) for pair in picture_pairs(pictures, previous))  # type: ignore[call-overload]
            vectors = np.stack([self.pool(flow, rate_hz) for flow in flows])
            if not self.stabilise:
                return vectors
            camera = np.maximum(np.c_[pictures["camera"], -pictures["camera"]], 0) * rate_hz
            return np.c_[vectors, CAMERA_GAIN * np.sqrt(camera)]

        return encode

    def pool(self, flow: np.ndarray, rate_hz: float) -> np.ndarray:
        """Return a flow field's vector. Each direction is averaged apart, so that opposite motions do not cancel."""
        import cv2

        (height, width, _), rows = flow.shape, math.lcm(*(grid[0] for grid in self.grids))
        # Pixels are gone over only once, for strips that the rows of every grid are made of.
        forward = cv2.threshold(flow := flow.reshape(height, -1), 0, 0, cv2.THRESH_TOZERO)[1]
        strips = np.array([cell_shares(rows, height) @ each for each in (forward, forward - flow)])
        directions = strips.reshape(2, rows, width, 2).transpose(0, 3, 1, 2).reshape(4, rows, width)
        cells = [mean_in_cells(directions, grid).transpose(1, 2, 0).ravel() for grid in self.grids]
        return np.sqrt(np.concatenate(cells) * (rate_hz / self.width))

    def motion_of_sides(self, vectors: np.ndarray) -> np.ndarray:
        """Return the net motion (n, 2, 2) right and down, in the picture's left and right half. Each has one hand."""
        cells = np.square(vectors[:, : math.prod(self.cell_shape)], dtype=np.float32).reshape(-1, *self.cell_shape)
        sides = cell_shares(2, self.cell_shape.columns) @ cells.mean(axis=1)
        return sides[..., :2] - sides[..., 2:]

    def augmented(self, vectors: np.ndarray, variation: Variation) -> np.ndarray:
        (shift, zoom), limit_deg = variation.draw_view(), variation.roll_deg
        roll = np.radians(variation.rng.uniform(-limit_deg, limit_deg)) if limit_deg else 0.0
        return self.moved(vectors, shift, zoom, variation.speeds, roll)

    def moved(
        self, vectors: np.ndarray, shift: np.ndarray, zoom: float, speeds: np.ndarray, roll: float = 0.0
    ) -> np.ndarray:
        """Return vectors (n, width) at these speeds (n,), from a camera moved by `shift` (down, right) and rolled."""
        sizes = [rows * columns for rows, columns in self.grids]
        finest = int(np.argmax(sizes))
        pooling = np.concatenate([moved_cells(grid, self.grids[finest], shift, zoom) for grid in self.grids])
        first, flow_width = 4 * sum(sizes[:finest]), 4 * sum(sizes)
        # The directions come first, (4, n, cells), since NumPy is slow along so short an axis.
        cells = vectors[:, first : first + 4 * sizes[finest]].reshape(len(vectors), -1, 4).transpose(2, 0, 1)
        cells = np.square(cells, dtype=np.float32, order="C")
        if roll:
            pooling = pooling @ rolled_cells(*self.grids[finest], self.width / self.height, roll)
            cells = _rolled_directions(cells, roll)
        moved = vectors.astype(np.float32)
        for direction, pooled in enumerate(cells @ pooling.T):
            moved[:, direction:flow_width:4] = np.sqrt(pooled)
        moved *= np.sqrt(speeds[:, None], dtype=np.float32)
        return moved


# The default flow. Its grid is fine enough for convolutions to find shapes in it.
FLOW = FlowEncoder(grids=((12, 16),), stabilise=True)


def _rolled_directions(cells: np.ndarray, roll: float) -> np.ndarray:
    """Turn each cell's net motion. What it has in opposite directions at once has no known direction, and stays."""
    forward, back = cells.reshape(2, 2, -1)
    cos, sin = np.cos(roll), np.sin(roll)
    net, opposed = np.array([[cos, -sin], [sin, cos]], np.float32) @ (forward - back), np.minimum(forward, back)
    return np.concatenate([opposed + np.maximum(net, 0), opposed - np.minimum(net, 0)]).reshape(cells.shape)
