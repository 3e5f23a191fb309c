"""Video stabilisation: a view that stays on the scene while the scope moves. It looks only at past pictures.

Motion is estimated on grey pictures of `SIZE`, as an affine map (3, 3) of their pixels.
"""

import statistics
from typing import NamedTuple

import cv2
import numpy as np

# Raise it when stabilised pictures come to differ. The encodings of those are keyed by it.
STABILISING_VERSION = 2
SIZE = WIDTH, HEIGHT = 160, 120
# Grey levels up to this one count as the black around the field of view.
BLACK = 14
# The tracked points lie on a grid, so that the largest area decides, and not the instruments' sharp corners.
POINTS = np.mgrid[8:WIDTH:12, 6:HEIGHT:12].reshape(2, -1).T
WINDOW_PX = 9
MIN_POINTS = 12
# A fit that leaves the median point further off than this, and than half its shift, has met a cut or noise.
MAX_ERROR_PX = 2.0
STILL = np.eye(3)
# The camera rests if this share of the visible cells change by less than a shift of so many pixels would change them.
RESTING_SHARE, RESTING_PX = 0.4, 0.15
CELL_WIDTH, CELL_HEIGHT = 16, 12
NEIGHBOURS = np.ones((2, 2), np.uint8)

# The view drifts back to where the scope points with this time constant, since an operation moves on.
RETURN_S = 20.0
# It is never further from there than this, at any corner.
MAX_OFFSET_PX = WIDTH / 3
# Nearer than this, the view of a camera at rest is the picture itself, which then needs no warping.
MIN_OFFSET_PX = 1.0
# Below this, at every corner, a motion is the estimate's own noise, and a fixed camera's pictures stay as they are.
DEAD_BAND_PX = 0.25
# A pixel that was lit stays in the field of view for about so long, through shadows and dark instruments.
AFTERGLOW_S = 4.0
MARGIN_PX = 2
# While the camera rests, the field of view is looked for only once in so many seconds.
REFRESH_S = 2.0
# An overlay is an edge that stays where it is while the camera moves by more than this.
TELLING_MOTION_PX = 1.0
OVERLAY_CONTRAST, OVERLAY_NOISE, OVERLAY_RATE = 40, 8, 0.15
CORNERS = np.array([[0, WIDTH, 0, WIDTH], [0, 0, HEIGHT, HEIGHT], [1, 1, 1, 1]])


def field_of_view(picture: np.ndarray) -> np.ndarray:
    """Return a mask of bytes: the convex hull of the largest lit area, without the thin strokes of text beside it."""
    lit = cv2.erode((picture > BLACK).view(np.uint8), np.ones((9, 9), np.uint8))
    outlines = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    mask = np.zeros_like(lit)
    if outlines:
        cv2.fillConvexPoly(mask, cv2.convexHull(max(outlines, key=cv2.contourArea)), 1)
    return mask


def is_at_rest(before: np.ndarray, after: np.ndarray, visible: np.ndarray) -> bool:
    """Return whether the camera has plainly not moved, which takes a tenth of the time that following it does."""
    contrast = cv2.morphologyEx(before, cv2.MORPH_GRADIENT, NEIGHBOURS)
    is_unchanged = _cell_sums(cv2.absdiff(before, after)) < RESTING_PX * _cell_sums(contrast)
    is_seen = visible[CELL_HEIGHT // 2 :: CELL_HEIGHT, CELL_WIDTH // 2 :: CELL_WIDTH] > 0
    return bool(np.count_nonzero(is_unchanged & is_seen) > RESTING_SHARE * np.count_nonzero(is_seen))


def _cell_sums(picture: np.ndarray) -> np.ndarray:
    corners = cv2.integral(picture)[::CELL_HEIGHT, ::CELL_WIDTH]
    strips = corners[1:] - corners[:-1]
    return strips[:, 1:] - strips[:, :-1]


def camera_motion(before: np.ndarray, after: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """Return the motion that fits the points which `visible` marks, or `STILL` where too little can be followed.

    The fit is by least median of squares.
    """
    points = POINTS[visible[POINTS[:, 1], POINTS[:, 0]] > 0].astype(np.float32)
    if len(points) < MIN_POINTS:
        return STILL
    moved, is_tracked, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, None, winSize=(WINDOW_PX, WINDOW_PX), maxLevel=2, criteria=(3, 8, 0.03)
    )
    points, moved = points[is_tracked[:, 0] > 0], moved[is_tracked[:, 0] > 0]
    if len(points) < MIN_POINTS:
        return STILL
    # The map is affine, since a picture of another shape is squeezed to SIZE, and its roll is then no rotation.
    fitted = cv2.estimateAffine2D(points, moved, method=cv2.LMEDS, refineIters=3)[0]
    if fitted is None:
        return STILL
    # NumPy's median takes several times as long on so few values.
    distances = (np.hypot(*(moved - each).T).tolist() for each in (cv2.transform(points[None], fitted)[0], points))
    error, shift = map(statistics.median, distances)
    return np.vstack([fitted, STILL[2]]) if error <= max(MAX_ERROR_PX, shift / 2) else STILL


def components(motion: np.ndarray) -> np.ndarray:
    """Return the centre's shift right and down in picture widths, the zoom, and the clockwise roll in radians."""
    if motion is STILL:
        return np.zeros(4)
    change = motion - STILL
    right, down, _ = change @ [WIDTH / 2, HEIGHT / 2, 1] / WIDTH
    return np.array([right, down, (change[0, 0] + change[1, 1]) / 2, (change[1, 0] - change[0, 1]) / 2])


class View(NamedTuple):
    # The map from the view's pixels to those of this picture.
    pose: np.ndarray
    # The map from the picture before to this one. It is `STILL` where the scene could not be followed.
    motion: np.ndarray
    # A mask of the picture: inside the field of view, and under no overlay.
    visible: np.ndarray


class Stabiliser:
    def __init__(self, rate_hz: float) -> None:
        self._kept, self._afterglow = np.exp(-1 / (rate_hz * np.array([RETURN_S, AFTERGLOW_S])))
        self._before: np.ndarray | None = None
        self._pose = STILL
        self._glow, self._overlay = np.zeros((2, HEIGHT, WIDTH), np.float32)
        self._visible: np.ndarray = np.zeros((HEIGHT, WIDTH), np.uint8)
        self._refresh_samples, self._unrefreshed = REFRESH_S * rate_hz, 0

    def step(self, picture: np.ndarray) -> View:
        """Return the view of the next grey picture, which is of `SIZE`."""
        before, self._before = self._before, picture
        rests = before is not None and is_at_rest(before, picture, self._visible)
        self._unrefreshed += 1
        if not rests or self._unrefreshed >= self._refresh_samples:
            self._find_visible(picture)
        motion = STILL if before is None or rests else self._follow(before, picture)
        if not (motion is STILL and self._pose is STILL):
            offset = self._kept * (motion @ self._pose - STILL)
            offset_px = _furthest(STILL + offset)
            is_back = rests and offset_px < MIN_OFFSET_PX
            self._pose = STILL if is_back else STILL + offset * min(1, MAX_OFFSET_PX / max(offset_px, 1e-9))
        return View(self._pose, motion, self._visible)

    def _follow(self, before: np.ndarray, picture: np.ndarray) -> np.ndarray:
        motion = camera_motion(before, picture, self._visible)
        if (moved_px := _furthest(motion)) > TELLING_MOTION_PX:
            self._learn_overlay(before, picture, motion)
        return STILL if moved_px < DEAD_BAND_PX else motion

    def _find_visible(self, picture: np.ndarray) -> None:
        self._glow, self._unrefreshed = np.maximum(self._glow * self._afterglow**self._unrefreshed, picture), 0
        visible = field_of_view(self._glow) & (self._overlay < 0.5)
        self._visible = cv2.erode(visible, np.ones((2 * MARGIN_PX + 1,) * 2, np.uint8))

    def _learn_overlay(self, before: np.ndarray, picture: np.ndarray, motion: np.ndarray) -> None:
        expected = cv2.warpAffine(before, motion[:2], SIZE, borderMode=cv2.BORDER_REPLICATE)
        stayed = cv2.absdiff(picture, before) < OVERLAY_NOISE
        told = ~stayed | (cv2.absdiff(picture, expected) > OVERLAY_CONTRAST)
        cv2.accumulateWeighted(stayed.view(np.uint8), self._overlay, OVERLAY_RATE, told.view(np.uint8))


def in_view(picture: np.ndarray, pose: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
    """Return a picture of any size as the view shows it."""
    if pose is STILL:
        return picture
    height, width = picture.shape[:2]
    scale = np.array([width / WIDTH, height / HEIGHT, 1])
    warp = (pose * scale[:, None] / scale)[:2]
    return cv2.warpAffine(
        picture, warp, (width, height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=border
    )


def aligned_pair(before: np.ndarray, picture: np.ndarray, view: View) -> np.ndarray:
    """Return both pictures in the view (2, height, width).

    They are alike where either shows no scene, so that nothing flows there.
    """
    earlier = view.pose if view.motion is STILL else np.linalg.inv(view.motion) @ view.pose
    pair = np.array([in_view(before, earlier), in_view(picture, view.pose)])
    seen = in_view(view.visible, view.pose, cv2.BORDER_CONSTANT)
    if view.motion is not STILL:
        seen = seen & in_view(view.visible, earlier, cv2.BORDER_CONSTANT)
    if seen.shape != picture.shape:
        seen = cv2.resize(seen, picture.shape[::-1], interpolation=cv2.INTER_NEAREST)
    cv2.copyTo(pair[1], 1 - seen, pair[0])
    return pair


def _furthest(motion: np.ndarray) -> float:
    return float(np.abs((motion - STILL) @ CORNERS).max())
