"""Optical flow between neighbouring samples, pooled on grids. It needs no download."""

from typing import Literal

import cv2
import numpy as np

from surgest.encoders.settings import FlowSettings


class FlowEncoder:
    colours: Literal["gray", "rgb24"] = "gray"

    def __init__(self, settings: FlowSettings, rate_hz: float) -> None:
        self._grids = settings.grids
        self._to_widths_per_second = rate_hz / settings.width

    def encode(self, pictures: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        # OpenCV's estimator keeps buffers, so threads cannot share one.
        estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        before = [pictures[0] if previous is None else previous, *pictures[:-1]]
        flows = (estimator.calc(*pair, None) for pair in zip(before, pictures, strict=True))  # type: ignore[call-overload]
        return np.stack([self._pool(flow) for flow in flows])

    def _pool(self, flow: np.ndarray) -> np.ndarray:
        """Right, down, left and up are averaged apart, so that opposite motions in a cell do not cancel."""
        directions = np.maximum(np.concatenate([flow, -flow], axis=2), 0)
        cells = [
            cv2.resize(directions, (columns, rows), interpolation=cv2.INTER_AREA).ravel()
            for rows, columns in self._grids
        ]
        return np.sqrt(np.concatenate(cells) * self._to_widths_per_second)
