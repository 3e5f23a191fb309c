"""The field of view of a scope, and how the whole picture moved from one sample to the next.

Pictures are grey and of `SIZE`. A motion is an affine map (3, 3) of their pixels.
"""

import statistics

import cv2
import numpy as np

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


def field_of_view(picture: np.ndarray) -> np.ndarray:
    """Return a mask of bytes: the convex hull of the largest lit area, without the thin strokes of text beside it."""
    lit = cv2.erode((picture > BLACK).view(np.uint8), np.ones((9, 9), np.uint8))
    outlines = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    mask = np.zeros_like(lit)
    if outlines:
        cv2.fillConvexPoly(mask, cv2.convexHull(max(outlines, key=cv2.contourArea)), 1)
    return mask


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
    change = motion - STILL
    right, down, _ = change @ [WIDTH / 2, HEIGHT / 2, 1] / WIDTH
    return np.array([right, down, (change[0, 0] + change[1, 1]) / 2, (change[1, 0] - change[0, 1]) / 2])
