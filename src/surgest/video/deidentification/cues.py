"""What one picture shows of where the scope is: its colours, and how wet its surfaces look."""

from typing import NamedTuple

import cv2
import numpy as np

# Cues are read from a picture of about so many pixels, whatever the size of the video.
PIXELS = 160 * 120
# A pixel is lit if a channel is above this level.
DARK = 40
# The range of hues in degrees, and the least saturation from 0 to 1. Skin has hues of 15 to 35, as fat does.
RED, WARM, GREEN, COOL = (-45, 12, 0.25), (-45, 55, 0.18), (55, 140, 0.18), (140, 275, 0.12)
# It keeps the gloss of a picture with no detail near 0, in cubed logarithms of brightness.
GLOSS_FLOOR = 1e-4
# The gloss is the median of so many tiles across and down, so that a line of white text is not taken for glints.
TILES = 4, 5
# Tables by level. Logarithms are in steps of 1/96, to fit a byte.
_LOGARITHM = np.rint(96 * np.log1p(np.arange(256) / 20)).astype(np.uint8)
_CUBED, _SHARE = (np.arange(256, dtype=np.float32) / 96) ** 3, np.arange(256, dtype=np.float32) / 255


class Cues(NamedTuple):
    # The share of the picture that is lit. The four colours are shares of that.
    lit: float
    # The colour of blood, muscle and liver, which is redder than skin.
    red: float
    # The colour of any tissue, but also of skin and gloves. It includes the red.
    warm: float
    # The colour of fluorescence and bile, but also of some drapes.
    green: float
    # The colour of drapes, gowns, walls and screens.
    cool: float
    # From -1 where fine detail is dark, as the eyes and creases of a face are, to 1 where it is bright, as the glints
    # of wet tissue under the scope's own light are. It does not depend on colour.
    gloss: float


def size_with(pixels: int, width: int, height: int) -> tuple[int, int]:
    """Return the width and height of the same shape that have about so many pixels."""
    factor = (pixels / (width * height)) ** 0.5
    return max(8, round(width * factor)), max(8, round(height * factor))


def cues_of(picture: np.ndarray) -> Cues:
    """Return the cues of an RGB picture (height, width, 3) of about `PIXELS`."""
    hsv = cv2.cvtColor(picture, cv2.COLOR_RGB2HSV)
    lit = cv2.inRange(hsv, (0, 0, DARK + 1), (180, 255, 255))
    count = max(1, cv2.countNonZero(lit))
    red, warm, green, cool = (coloured(hsv, *each) for each in (RED, WARM, GREEN, COOL))
    shares = [cv2.countNonZero(each) / count for each in (red, warm, green, cool)]
    return Cues._make([count / lit.size, *shares, _gloss(picture, cv2.extractChannel(hsv, 2), warm | green)])


def coloured(hsv: np.ndarray, first_deg: int, last_deg: int, saturation: float) -> np.ndarray:
    """Return a mask of the lit pixels that have such a hue, and at least this saturation."""
    ranges = [(max(0, first_deg), last_deg), *([(first_deg + 360, 360)] if first_deg < 0 else [])]
    masks = [cv2.inRange(hsv, (a // 2, round(255 * saturation), DARK + 1), (b // 2 - 1, 255, 255)) for a, b in ranges]
    return cv2.bitwise_or(masks[0], masks[-1])


def _gloss(picture: np.ndarray, brightest: np.ndarray, tissue: np.ndarray) -> float:
    # A glint is white, so it is a small hole in the tissue. The edge of the field is no detail.
    judged = cv2.morphologyEx(tissue, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    judged = cv2.erode(judged, np.ones((5, 5), np.uint8), borderValue=0)
    gray = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    # A vessel is dark too, but not in its brightest colour.
    pairs = (gray, cv2.medianBlur(gray, 5)), (cv2.medianBlur(brightest, 5), brightest)
    contrasts = (
        cv2.bitwise_and(cv2.subtract(cv2.LUT(one, _LOGARITHM), cv2.LUT(other, _LOGARITHM)), judged)
        for one, other in pairs
    )
    whole_tiles = np.s_[: len(gray) // TILES[1] * TILES[1], : gray.shape[1] // TILES[0] * TILES[0]]
    glints, creases, area = (
        cv2.resize(cv2.LUT(each[whole_tiles], table), TILES, interpolation=cv2.INTER_AREA)
        for each, table in (*((each, _CUBED) for each in contrasts), (judged, _SHARE))
    )
    tiles = ((glints - creases) / (glints + creases + GLOSS_FLOOR * area + 1e-12))[area > 0.25]
    return float(np.median(tiles)) if len(tiles) else 0.0
