"""A hand-held scope: a viewpoint for each case, sway, a round field of view and text on the screen."""

import cv2
import numpy as np
from scipy.interpolate import CubicSpline

# Each is of a shift to the right and down, in picture widths, the logarithm of the zoom, and the roll in radians.
VIEWPOINT = np.array([0.04, 0.04, 0.08, 0.2])
SWAY = np.array([0.015, 0.015, 0.03, 0.03])
SWAY_EVERY_S = 0.8
RADIUS_WIDTHS = 0.46


class Scope:
    def __init__(self, width: int, height: int, duration_s: float, seed: int) -> None:
        rng, knots_s = np.random.default_rng([seed, 1]), np.arange(0, duration_s + 2 * SWAY_EVERY_S, SWAY_EVERY_S)
        self._pose = CubicSpline(knots_s, rng.uniform(-VIEWPOINT, VIEWPOINT) + rng.normal(0, SWAY, (len(knots_s), 4)))
        self._width, self._height = width, height
        self._field = np.zeros((height, width, 3), np.uint8)
        cv2.circle(self._field, (width // 2, height // 2), round(RADIUS_WIDTHS * width), (255, 255, 255), cv2.FILLED)

    def warp(self, time_s: float) -> np.ndarray:
        """Return the affine map (2, 3) from a fixed camera's pixels to this scope's."""
        right, down, zoom, roll = self._pose(time_s)
        warp = cv2.getRotationMatrix2D((self._width / 2, self._height / 2), np.degrees(roll), np.exp(zoom))
        warp[:, 2] += np.array([right, down]) * self._width
        return warp

    def show(self, picture: np.ndarray, time_s: float) -> np.ndarray:
        size = self._width, self._height
        shown = cv2.copyTo(cv2.warpAffine(picture, self.warp(time_s), size, borderMode=cv2.BORDER_REFLECT), self._field)
        corner, scale = (round(0.3 * self._width), round(0.93 * self._height)), self._width / 500
        return cv2.putText(shown, "SIMULATED", corner, cv2.FONT_HERSHEY_SIMPLEX, scale, (255, 255, 255))
