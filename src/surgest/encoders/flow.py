"""Optical flow between neighbouring samples, pooled on grids. It needs no download."""

import cv2
import numpy as np

from surgest.encoders.settings import FlowSettings


class FlowEncoder:
    def __init__(self, settings: FlowSettings, rate_hz: float) -> None:
        # Batches run side by side already, and OpenCV's own threads only get in their way.
        cv2.setNumThreads(1)
        self._grids = settings.grids
        self._to_widths_per_second = rate_hz / settings.width

    def encode(self, pictures: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        # OpenCV's estimator keeps buffers, so threads cannot share one.
        estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        before = [pictures[0] if previous is None else previous, *pictures[:-1]]
        flows = (estimator.calc(*pair, None) for pair in zip(before, pictures, strict=True))  # type: ignore[call-overload]
        return np.stack([self.pool(flow) for flow in flows])

    def pool(self, flow: np.ndarray) -> np.ndarray:
        """Right, down, left and up are averaged apart, so that opposite motions in a cell do not cancel."""
        directions = np.maximum([flow, -flow], 0)
        cells = [
            np.dstack([cv2.resize(each, (columns, rows), interpolation=cv2.INTER_AREA) for each in directions]).ravel()
            for rows, columns in self._grids
        ]
        return np.sqrt(np.concatenate(cells) * self._to_widths_per_second)


def moved_flow(
    vectors: np.ndarray, settings: FlowSettings, shift: np.ndarray, zoom: float, speeds: np.ndarray
) -> np.ndarray:
    """Flow vectors (n, width) as a camera moved by `shift` (down, right) would give them, at these speeds (n,)."""
    sizes = [rows * columns for rows, columns in settings.grids]
    finest = int(np.argmax(sizes))
    from_rows, from_columns = settings.grids[finest]
    pooling = np.concatenate(
        [
            np.kron(_overlaps(rows, from_rows, shift[0], zoom), _overlaps(columns, from_columns, shift[1], zoom))
            for rows, columns in settings.grids
        ]
    ).astype(np.float32)
    cells = vectors.reshape(len(vectors), sum(sizes), -1)[:, sum(sizes[:finest]) :][:, : sizes[finest]]
    pooled = (pooling @ cells.astype(np.float32) ** 2).reshape(len(vectors), -1)
    return np.sqrt(pooled * speeds[:, None].astype(np.float32))


def _overlaps(cells: int, from_cells: int, shift: float, zoom: float) -> np.ndarray:
    """(cells, from_cells): the share of each moved cell that each original one covers. The outer ones run on."""
    edges = (np.linspace(-0.5, 0.5, cells + 1)[:, None] * zoom + 0.5 + shift) * from_cells
    bounds = np.concatenate([[-np.inf], np.arange(1, from_cells), [np.inf]])
    shared = (np.minimum(edges[1:], bounds[1:]) - np.maximum(edges[:-1], bounds[:-1])).clip(min=0)
    return shared / shared.sum(axis=1, keepdims=True)
