"""Finding lines of text that show for as little as a second, which may be a single picture.

In so short a time the tissue may not move, so a line is known by its shape: thin strokes all along a band of rows,
with few just above and below. Glints lie in patches, and an instrument has few strokes.
"""

from collections import deque
from collections.abc import Iterator

import av
import cv2
import numpy as np

from surgest.core.grid import samples_between
from surgest.core.timeline import Span
from surgest.video.recording import Scaler

# So many samples are taken in a second. Only the edges that all of them have count.
RATE_HZ = 3
# A line is taken to be there for so long before and after it was seen, since it may fade in and out.
MARGIN_S = 1.0
# Lengths in pixels. A picture is halved for as long as it keeps `MIN_SIDE`, so that letters of any size come to fit.
MIN_SIDE, MIN_HEIGHT, MAX_HEIGHT, LETTER, MIN_LETTERS = 80, 3, 17, 12, 4
# By how many times a line's strokes outweigh those above and below it: in one place, and along the rest of it.
CONTRAST, CONTRAST_ALONG = 2.0, 1.0
# Smooth tissue counts as having this mean step in brightness from one pixel to the next.
NOISE = 0.5


class CaptionFinder:
    """Finds the captions in a recording's pictures, which it is given in the order of time."""

    def __init__(self, scale: Scaler) -> None:
        self._scale = scale
        self._last_second: deque[tuple[Span, list[np.ndarray]]] = deque(maxlen=RATE_HZ)

    def add(self, shown: Span, frame: av.VideoFrame) -> Iterator[tuple[Span, np.ndarray]]:
        """Yield the time and the mask (height, width) of the text in each second that ends with this picture."""
        if not (samples := samples_between(*shown, RATE_HZ)):
            return
        steps = _steps(picture := self._scale(frame))
        for _ in samples[:RATE_HZ]:
            before = {span for span, _ in self._last_second}
            self._last_second.append((shown, steps))
            # While a picture is held, the last second may be made of the same pictures again.
            if len(pictures := dict(self._last_second)) == len(before) and shown in before:
                continue
            for number, of_pictures in enumerate(zip(*pictures.values(), strict=True)):
                if (lines := _in_lines(np.minimum.reduce(of_pictures))).any():
                    upright = cv2.transpose(lines) if number % 2 else lines
                    mask = cv2.resize(upright, picture.shape[1::-1], interpolation=cv2.INTER_NEAREST)
                    yield Span(min(pictures).start_s - MARGIN_S, shown.end_s + MARGIN_S), mask


def _steps(picture: np.ndarray) -> list[np.ndarray]:
    """Return each pixel's rise and fall (2, height, width) in any colour: across and then down, at each scale."""
    steps: list[np.ndarray] = []
    while not steps or min(picture.shape[:2]) >= MIN_SIDE:
        for turned in (picture, cv2.transpose(picture)):
            left, right = turned[:, :-1], turned[:, 1:]
            colours = (cv2.split(cv2.subtract(*pair)) for pair in ((right, left), (left, right)))
            steps.append(np.array([cv2.max(cv2.max(red, green), blue) for red, green, blue in colours]))
        picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return steps


def _in_lines(steps: np.ndarray) -> np.ndarray:
    """Return a mask of 0 and 1 that covers each level line of text, with room around it."""

    def box(width: int, height: int) -> np.ndarray:
        return np.ones((height, width), np.uint8)

    # A stroke has two sharp sides, which run on for more than one row.
    sides = (cv2.morphologyEx(cv2.erode(each, box(1, 2)), cv2.MORPH_TOPHAT, box(3, 1)) for each in steps)
    strokes = cv2.min(*(cv2.boxFilter(each, cv2.CV_16U, (LETTER, 1), normalize=False) for each in sides))
    letters = box(LETTER * (MIN_LETTERS - 1) + 1, 1)
    letters[0, np.arange(letters.size) % LETTER > 0] = 0
    in_every_letter = cv2.erode(cv2.erode(strokes, letters, borderValue=0), box(1, MIN_HEIGHT), borderValue=0)
    beside = cv2.morphologyEx(cv2.blur(strokes, (letters.size, 1)), cv2.MORPH_OPEN, box(1, MAX_HEIGHT))
    contrast = in_every_letter / (beside + np.float32(NOISE * LETTER))
    if not (seeds := contrast > CONTRAST).any():
        return seeds.view(np.uint8)
    # The line goes on past spaces, and over tissue on which it is hard to see.
    along = cv2.dilate((contrast > CONTRAST_ALONG).view(np.uint8), box(3 * letters.size, 1))
    rows = cv2.dilate(np.asarray(seeds.any(axis=1, keepdims=True), np.uint8), box(1, MIN_HEIGHT))
    parts = cv2.connectedComponents(along * rows)[1]
    return cv2.dilate(np.isin(parts, parts[seeds]).view(np.uint8), box(letters.size, MAX_HEIGHT + 4))
