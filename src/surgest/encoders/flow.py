"""Optical flow between neighbouring samples, pooled on grids. It needs no download."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from surgest.encoders.settings import FlowSettings
from surgest.video.camera_motion import components
from surgest.video.stabilising import View, aligned_pair

# The camera's motion is on the scale of the least spread that inputs are standardised by. A network that learned
# from a fixed camera has untrained weights for it, which larger values would blow up.
CAMERA_GAIN = 0.005
# A rolled cell is pooled from this many points along each side.
POINTS_PER_SIDE = 8


class FlowEncoder:
    def __init__(self, settings: FlowSettings, rate_hz: float) -> None:
        # Batches run side by side already, and OpenCV's own threads only get in their way.
        cv2.setNumThreads(1)
        self._grids, self._rate_hz = settings.grids, rate_hz
        self._to_widths_per_second = rate_hz / settings.width

    def encode(self, pictures: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        before = [pictures[0] if previous is None else previous, *pictures[:-1]]
        return self._of_pairs(zip(before, pictures, strict=True))

    def _of_pairs(self, pairs: Iterable[Sequence[np.ndarray]]) -> np.ndarray:
        # OpenCV's estimator keeps buffers, so threads cannot share one.
        estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        flows = (estimator.calc(*pair, None) for pair in pairs)  # type: ignore[call-overload]
        return np.stack([self.pool(flow) for flow in flows])

    def pool(self, flow: np.ndarray) -> np.ndarray:
        """Right, down, left and up are averaged apart, so that opposite motions in a cell do not cancel."""
        directions = np.maximum([flow, -flow], 0)
        cells = [
            np.dstack([cv2.resize(each, (columns, rows), interpolation=cv2.INTER_AREA) for each in directions]).ravel()
            for rows, columns in self._grids
        ]
        return np.sqrt(np.concatenate(cells) * self._to_widths_per_second)


class StabilisedFlowEncoder(FlowEncoder):
    """The flow that is left once the scope's motion is taken out, and after it that motion, in eight values."""

    def encode(self, pictures: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        camera = np.maximum(np.c_[pictures["camera"], -pictures["camera"]], 0) * self._rate_hz
        return np.c_[self._of_pairs(pictures["pair"]), CAMERA_GAIN * np.sqrt(camera)]


def aligned_sample(before: np.ndarray, picture: np.ndarray, view: View) -> np.ndarray:
    """One record of what `StabilisedFlowEncoder` takes."""
    fields = [("pair", np.uint8, (2, *picture.shape)), ("camera", np.float32, 4)]
    return np.array((aligned_pair(before, picture, view), components(view.motion)), fields)


def moved_flow(
    vectors: np.ndarray, settings: FlowSettings, shift: np.ndarray, zoom: float, speeds: np.ndarray, roll: float = 0.0
) -> np.ndarray:
    """Flow vectors (n, width) at these speeds (n,), from a camera moved by `shift` (down, right) and rolled."""
    sizes = [rows * columns for rows, columns in settings.grids]
    finest = int(np.argmax(sizes))
    from_rows, from_columns = settings.grids[finest]
    pooling = np.concatenate(
        [
            np.kron(_overlaps(rows, from_rows, shift[0], zoom), _overlaps(columns, from_columns, shift[1], zoom))
            for rows, columns in settings.grids
        ]
    ).astype(np.float32)
    flow, camera = np.split(vectors.astype(np.float32) ** 2, [4 * sum(sizes)], axis=1)
    cells = flow.reshape(len(vectors), -1, 4)[:, sum(sizes[:finest]) :][:, : sizes[finest]]
    if roll:
        pooling = pooling @ _rolled_cells(from_rows, from_columns, settings.width / settings.height, roll)
        cells = _rolled_directions(cells, roll)
    pooled = (pooling @ cells).reshape(len(vectors), -1)
    return np.sqrt(np.c_[pooled, camera] * speeds[:, None].astype(np.float32))


def _rolled_cells(rows: int, columns: int, aspect: float, roll: float) -> np.ndarray:
    """(cells, cells): the share of each cell that each one covers, once turned clockwise by `roll` radians."""
    down, right = (((np.arange(n * POINTS_PER_SIDE) + 0.5) / (n * POINTS_PER_SIDE) - 0.5) for n in (rows, columns))
    points = aspect * right + 1j * down[:, None]

    def cell_of(places: np.ndarray) -> np.ndarray:
        row, column = (places.imag + 0.5) * rows, (places.real / aspect + 0.5) * columns
        return np.ravel_multi_index((row.astype(int), column.astype(int)), (rows, columns), mode="clip")

    shares = np.zeros((rows * columns,) * 2, np.float32)
    np.add.at(shares, (cell_of(points), cell_of(points * np.exp(-1j * roll))), POINTS_PER_SIDE**-2)
    return shares


def _rolled_directions(cells: np.ndarray, roll: float) -> np.ndarray:
    """A cell's net motion turns. What it has in opposite directions at once has no known direction, and stays."""
    forward, back = cells[..., :2], cells[..., 2:]
    cos, sin = np.cos(roll), np.sin(roll)
    net, opposed = (forward - back) @ np.array([[cos, sin], [-sin, cos]], np.float32), np.minimum(forward, back)
    return np.concatenate([opposed + net.clip(min=0), opposed - net.clip(max=0)], axis=-1)


def _overlaps(cells: int, from_cells: int, shift: float, zoom: float) -> np.ndarray:
    """(cells, from_cells): the share of each moved cell that each original one covers. The outer ones run on."""
    edges = (np.linspace(-0.5, 0.5, cells + 1)[:, None] * zoom + 0.5 + shift) * from_cells
    bounds = np.concatenate([[-np.inf], np.arange(1, from_cells), [np.inf]])
    shared = (np.minimum(edges[1:], bounds[1:]) - np.maximum(edges[:-1], bounds[:-1])).clip(min=0)
    return shared / shared.sum(axis=1, keepdims=True)
