"""Optical flow between neighbouring samples, pooled on grids. It needs no download."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from surgest.encoders.grids import moved_cells, rolled_cells
from surgest.encoders.settings import FlowSettings
from surgest.video.camera_motion import components
from surgest.video.stabilising import View, aligned_pair

# The camera's motion is on the scale of the least spread that inputs are standardised by. A network that learned
# from a fixed camera has untrained weights for it, which larger values would blow up.
CAMERA_GAIN = 0.005


class FlowEncoder:
    def __init__(self, settings: FlowSettings, rate_hz: float) -> None:
        # Batches run side by side already, and OpenCV's own threads only get in their way.
        cv2.setNumThreads(1)
        self._grids, self._rate_hz = settings.grids, rate_hz
        # Pixels are averaged only once, on a grid that every other one is made of.
        shared = np.lcm.reduce(settings.grids).tolist()
        self._shared_grid = shared if shared[0] <= settings.height and shared[1] <= settings.width else None
        self._to_widths_per_second = rate_hz / settings.width

    def encode(self, pictures: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        # OpenCV's estimator keeps buffers, so threads cannot share one.
        estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        flows = (estimator.calc(*pair, None) for pair in picture_pairs(pictures, previous))  # type: ignore[call-overload]
        return np.stack([self.pool(flow) for flow in flows])

    def pool(self, flow: np.ndarray) -> np.ndarray:
        """Right, down, left and up are averaged apart, so that opposite motions in a cell do not cancel."""
        forward, back = (_mean_in_cells(np.maximum(each, 0), self._shared_grid) for each in (flow, -flow))
        directions = np.dstack([forward, back])
        cells = [_mean_in_cells(directions, grid).ravel() for grid in self._grids]
        return np.sqrt(np.concatenate(cells) * self._to_widths_per_second)


class StabilisedFlowEncoder(FlowEncoder):
    """The flow that is left once the scope's motion is taken out, and after it that motion, in eight values."""

    def encode(self, pictures: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        camera = np.maximum(np.c_[pictures["camera"], -pictures["camera"]], 0) * self._rate_hz
        return np.c_[super().encode(pictures, previous), CAMERA_GAIN * np.sqrt(camera)]


def _mean_in_cells(values: np.ndarray, grid: Sequence[int] | None) -> np.ndarray:
    return cv2.resize(values, (grid[1], grid[0]), interpolation=cv2.INTER_AREA) if grid else values


def picture_pairs(pictures: np.ndarray, previous: np.ndarray | None) -> Iterable[Sequence[np.ndarray]]:
    """Each sample's grey picture after the one before it. Stabilised samples hold both, already aligned."""
    if pictures.dtype.names:
        return pictures["pair"]
    return zip([pictures[0] if previous is None else previous, *pictures[:-1]], pictures, strict=True)


def aligned_sample(before: np.ndarray, picture: np.ndarray, view: View) -> np.ndarray:
    """One record of what a stabilised encoder of grey pictures takes."""
    fields = [("pair", np.uint8, (2, *picture.shape)), ("camera", np.float32, 4)]
    return np.array((aligned_pair(before, picture, view), components(view.motion)), fields)


def moved_flow(
    vectors: np.ndarray, settings: FlowSettings, shift: np.ndarray, zoom: float, speeds: np.ndarray, roll: float = 0.0
) -> np.ndarray:
    """Flow vectors (n, width) at these speeds (n,), from a camera moved by `shift` (down, right) and rolled."""
    sizes = [rows * columns for rows, columns in settings.grids]
    finest = int(np.argmax(sizes))
    pooling = np.concatenate([moved_cells(grid, settings.grids[finest], shift, zoom) for grid in settings.grids])
    first, flow_width = 4 * sum(sizes[:finest]), 4 * sum(sizes)
    # With the directions first, (4, n, cells), since NumPy is slow along so short an axis.
    cells = vectors[:, first : first + 4 * sizes[finest]].reshape(len(vectors), -1, 4).transpose(2, 0, 1)
    cells = np.square(cells, dtype=np.float32, order="C")
    if roll:
        pooling = pooling @ rolled_cells(*settings.grids[finest], settings.width / settings.height, roll)
        cells = _rolled_directions(cells, roll)
    moved = vectors.astype(np.float32)
    for direction, pooled in enumerate(cells @ pooling.T):
        moved[:, direction:flow_width:4] = np.sqrt(pooled)
    moved *= np.sqrt(speeds[:, None], dtype=np.float32)
    return moved


def _rolled_directions(cells: np.ndarray, roll: float) -> np.ndarray:
    """A cell's net motion turns. What it has in opposite directions at once has no known direction, and stays."""
    forward, back = cells.reshape(2, 2, -1)
    cos, sin = np.cos(roll), np.sin(roll)
    net, opposed = np.array([[cos, -sin], [sin, cos]], np.float32) @ (forward - back), np.minimum(forward, back)
    return np.concatenate([opposed + np.maximum(net, 0), opposed - np.minimum(net, 0)]).reshape(cells.shape)
