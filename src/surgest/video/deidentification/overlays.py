"""The parts of a picture that are not the operation: all outside the scope's field, and what is burned in over it.

Tissue moves, and burned-in text does not. So text is found as rows of sharp edges that stay on the very same pixels.
That takes some seconds. Text that shows for less is found in `captions`.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from surgest.core.timeline import Span
from surgest.video.deidentification.cues import DARK

# Pictures are examined at no more than about so many pixels, and masks are kept in cells of this side.
PIXELS, CELL = 854 * 480, 4
# A step in brightness between a pixel's neighbours counts in full from so many half levels on.
EDGE = 12
# Under a camera at rest, the scene has steady edges in more than this share of the picture. Then, and in a single
# block, only strong ones count.
MAX_STEADY_SHARE, STRONG_EDGE = 0.5, 45
# Pictures are summed in blocks of so many. Text is sought in each, in a short and a long span, and in the whole.
BLOCK, SHORT_SPAN, LONG_SPAN = 4, 2, 16
# The share of so many pictures in which a steady edge is there. White text is lost over a glint at times.
STEADINESS = {8: 0.85, 64: 0.5, 256: 0.3}
# A pixel is in the field if it is lit in this share of the pictures.
MIN_FIELD_SHARE = 0.03
# Lengths, as shares of the side of a square with the picture's area.
WORD, LINE, LETTER = 0.16, 0.025, 0.04
# A row of pixels through a word crosses so many strokes. An instrument's outline or a glint has fewer.
MIN_STROKES = 2.5
# A larger frame is that of the picture itself.
MAX_INSET_SHARE = 0.35


@dataclass(frozen=True)
class Overlays:
    """Masks of cells (rows, columns), true where the picture is to be black. The passing ones are packed to bits."""

    always: np.ndarray
    passing: Sequence[tuple[Span, np.ndarray]]

    def in_time_order(self) -> Iterator[tuple[float, np.ndarray]]:
        """Yield each mask in turn, after the time until which it holds."""
        coming, showing = deque(sorted(self.passing, key=lambda entry: entry[0])), list[tuple[Span, np.ndarray]]()
        for until_s in sorted({*(edge_s for span, _ in coming for edge_s in span), math.inf}):
            while coming and coming[0][0].start_s < until_s:
                showing.append(coming.popleft())
            showing = [(span, mask) for span, mask in showing if span.end_s >= until_s]
            bits = np.bitwise_or.reduce([np.packbits(self.always), *(mask for _, mask in showing)])
            yield until_s, np.unpackbits(bits, count=self.always.size).reshape(self.always.shape) > 0


@dataclass
class _Sums:
    """The sums of several pictures, with one of them as an example."""

    start_s: float
    example: np.ndarray
    # (across and down, height, width, 3), each cut off at `EDGE`.
    slopes: np.ndarray
    # In how many of the pictures that show the field each cell is lit.
    lit: np.ndarray
    pictures: int = 0
    fields: int = 0

    def add(self, other: "_Sums") -> None:
        self.slopes += other.slopes
        self.lit += other.lit
        self.pictures, self.fields = self.pictures + other.pictures, self.fields + other.fields


class OverlayFinder:
    """Takes RGB pictures of one size, in the order of time. They should be some tenths of a second apart."""

    def __init__(self, width: int, height: int, at_rest: bool = False) -> None:
        """Begin with no pictures. `at_rest` says that the camera may never move, as over a bench."""
        self._at_rest = at_rest
        self._cells, self._side = (-(-width // CELL), -(-height // CELL)), (width * height) ** 0.5
        self._whole = self._empty(0, np.zeros((height, width, 3), np.uint8), np.int32)
        self._blocks: deque[_Sums] = deque(maxlen=LONG_SPAN)
        self._recent: deque[tuple[float, np.ndarray]] = deque(maxlen=3)
        self._passing: list[tuple[Span, np.ndarray]] = []

    def add(self, time_s: float, picture: np.ndarray, shows_field: bool) -> None:
        if not self._blocks or self._blocks[-1].pictures == BLOCK:
            self._close_block(time_s)
            self._blocks.append(self._empty(time_s, picture.copy(), np.int8))
        block = self._blocks[-1]
        block.pictures += 1
        block.slopes += _slopes(picture).clip(np.int8(-EDGE), np.int8(EDGE))
        if shows_field:
            cells = cv2.resize(picture, self._cells, interpolation=cv2.INTER_LINEAR)
            block.lit += cv2.inRange(cells, (0, 0, 0), (0.75 * DARK,) * 3) == 0
            block.fields += 1

    def add_caption(self, span: Span, mask: np.ndarray) -> None:
        """Note a line of text that was found by its shape. Its mask (height, width) is of 0 and 1."""
        self._note(span, self._in_cells(mask))

    def text_at(self, time_s: float) -> np.ndarray | None:
        """Return the cells of the text in the short spans around a time, or None while those are not complete."""
        if not self._recent or self._recent[-1][0] <= time_s:
            return None
        return np.logical_or.reduce([text for _, text in self._recent])

    def overlays(self, end_s: float) -> Overlays:
        """Return what was found, once the last picture has been added."""
        self._close_block(end_s, is_last=True)
        edges, outside = self._steady_edges(self._whole), self._outside_the_field(self._whole)
        return Overlays(outside | self._text(edges) | self._insets(edges, outside), self._passing)

    def _empty(self, start_s: float, example: np.ndarray, kind: type) -> _Sums:
        return _Sums(start_s, example, np.zeros((2, *example.shape), kind), np.zeros(self._cells[::-1], np.int32))

    def _close_block(self, end_s: float, is_last: bool = False) -> None:
        if not self._blocks:
            return
        self._whole.add(self._blocks[-1])
        self._whole.example = self._blocks[0].example
        for length in (1, SHORT_SPAN, LONG_SPAN):
            # Each span overlaps the one before by half.
            if len(self._blocks) < length or (self._whole.pictures % (BLOCK * length // 2) and not is_last):
                continue
            blocks = list(self._blocks)[-length:]
            if sum(block.pictures for block in blocks) < BLOCK:
                continue
            span = self._empty(start_s := blocks[0].start_s, blocks[length // 2].example, np.int16)
            for block in blocks:
                span.add(block)
            edges = self._steady_edges(span)
            # Text that came or went in a neighbouring span was not steady there.
            self._note(Span(2 * start_s - end_s, 2 * end_s - start_s), text := self._text(edges))
            if length == SHORT_SPAN:
                self._recent.append((end_s, text))
            # The field is zoomed or shifted at times.
            if length == LONG_SPAN and span.fields > span.pictures / 2:
                outside = self._outside_the_field(span)
                self._note(Span(start_s, end_s), outside | self._insets(edges, outside))

    def _note(self, span: Span, mask: np.ndarray) -> None:
        if mask.any():
            self._passing.append((span, np.packbits(mask)))

    def _steady_edges(self, sums: _Sums) -> np.ndarray:
        """Return masks (across and down, rising and falling, height, width) of 0 and 1, from any of the colours."""
        steadiness = np.interp(sums.pictures, list(STEADINESS), list(STEADINESS.values()))
        edges = _beyond(sums.slopes, round(steadiness * sums.pictures * EDGE))
        if self._at_rest or sums.pictures <= BLOCK or _share_with_edges(edges) > MAX_STEADY_SHARE:
            edges &= _beyond(_slopes(sums.example), STRONG_EDGE)
        return edges

    def _text(self, edges: np.ndarray) -> np.ndarray:
        word, line = round(WORD * self._side), round(LINE * self._side) + 1
        anywhere = _anywhere(edges)
        if cv2.countNonZero(anywhere) < 2 * MIN_STROKES * line:
            return np.zeros(self._cells[::-1], bool)
        text = np.zeros(self._cells[::-1], np.uint8)
        # Text may run down the picture too.
        turns: tuple[Callable[[np.ndarray], np.ndarray], ...] = np.asarray, np.transpose
        for both, shape in zip(edges, turns, strict=True):
            if (words := anywhere & shape(_in_words([shape(each) for each in both], word, line))).any():
                near = cv2.dilate(self._in_cells(words), shape(self._box(2 * WORD, 2 * LINE)))
                near = cv2.bitwise_and(near, self._in_cells(anywhere))
                # The mask reaches far enough along the line to cover the seconds of a clock.
                text[cv2.dilate(near, shape(self._box(3 * LETTER, LINE))) > 0] = 1
        return text > 0

    def _insets(self, edges: np.ndarray, outside: np.ndarray) -> np.ndarray:
        """Return the rectangles in the field that steady straight edges frame, as a second camera's picture is."""
        length, corner = round(2 * LETTER * self._side), self._box(LETTER, LETTER)
        border = cv2.dilate(outside.view(np.uint8), corner)
        upright, level = (
            self._in_cells(cv2.morphologyEx(both[0] | both[1], cv2.MORPH_OPEN, np.ones(shape, np.uint8))) > border
            for both, shape in zip(edges, ((length, 1), (1, length)), strict=True)
        )
        insets, reach = np.zeros_like(outside), len(corner)
        lines = cv2.dilate((upright | level).view(np.uint8), corner)
        for x, y, width, height, _ in cv2.connectedComponentsWithStats(lines)[2][1:]:
            box = np.s_[y : y + height, x : x + width]
            if upright[box].any() and level[box].any() and width * height < MAX_INSET_SHARE * insets.size:
                insets[max(0, y - reach) : y + height + reach, max(0, x - reach) : x + width + reach] = True
        return insets

    def _outside_the_field(self, sums: _Sums) -> np.ndarray:
        """Return the cells outside the largest lit area, which is convex. Text and panels are not joined to it."""
        lit: np.ndarray = (sums.lit > MIN_FIELD_SHARE * sums.fields).view(np.uint8)
        lit = cv2.morphologyEx(lit, cv2.MORPH_OPEN, self._box(2 * LETTER, 2 * LETTER))
        areas = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        outside = np.ones_like(lit)
        for each in areas:
            # A stereo pair has two.
            if cv2.contourArea(each) >= max(map(cv2.contourArea, areas)) / 2:
                cv2.fillConvexPoly(outside, cv2.convexHull(each), (0,))
        return outside > 0

    def _in_cells(self, mask: np.ndarray) -> np.ndarray:
        return (cv2.resize(mask * 255, self._cells, interpolation=cv2.INTER_AREA) > 0).view(np.uint8)

    def _box(self, width: float, height: float) -> np.ndarray:
        return np.ones([2 * max(1, round(each * self._side / CELL / 2)) + 1 for each in (height, width)], np.uint8)


def _slopes(picture: np.ndarray) -> np.ndarray:
    """Return the difference between each pixel's neighbours, across and down, in half levels so that it fits a byte."""
    levels, slopes = (picture >> 1).view(np.int8), np.zeros((2, *picture.shape), np.int8)
    np.subtract(levels[:, 2:], levels[:, :-2], out=slopes[0, :, 1:-1])
    np.subtract(levels[2:], levels[:-2], out=slopes[1, 1:-1])
    return slopes


def _beyond(slopes: np.ndarray, limit: int) -> np.ndarray:
    def in_any_colour(mask: np.ndarray) -> np.ndarray:
        red, green, blue = cv2.split(mask.view(np.uint8))
        return cv2.bitwise_or(cv2.bitwise_or(red, green), blue)

    return np.array([[in_any_colour(each > limit), in_any_colour(each < -limit)] for each in slopes])


def _anywhere(edges: np.ndarray) -> np.ndarray:
    return edges[0, 0] | edges[0, 1] | edges[1, 0] | edges[1, 1]


def _share_with_edges(edges: np.ndarray) -> float:
    return float(np.mean(cv2.resize(_anywhere(edges) * 255, (12, 12), interpolation=cv2.INTER_AREA) > 5))


def _in_words(rising_and_falling: Sequence[np.ndarray], word: int, line: int) -> np.ndarray:
    """Return where the rows of a word's box cross enough strokes, each of which has a rising and a falling edge."""
    starts = (np.ascontiguousarray(each > np.roll(each, 1, axis=1)).view(np.uint8) for each in rising_and_falling)
    rising, falling = (cv2.boxFilter(each, cv2.CV_16U, (word, line), normalize=False) for each in starts)
    return np.minimum(rising, falling) >= MIN_STROKES * line
