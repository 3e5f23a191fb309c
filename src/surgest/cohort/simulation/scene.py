"""Drawing instruments over tissue."""

import cmath

import cv2
import numpy as np

from surgest.cohort.simulation.motion import Motion
from surgest.cohort.simulation.operation import PhaseScenery
from surgest.core.timeline import Timeline

# Tissue beyond each edge of the picture, in picture widths, for the camera to move over.
MARGIN = 0.15
# OpenCV draws at fractions of a pixel in fixed point.
FRACTION_BITS = 4
Colour = tuple[float, float, float]


class Scene:
    def __init__(self, width: int, height: int, tint: Colour, seed: int, phases: Timeline | None = None) -> None:
        self._width, self._height, self._tint = width, height, tint
        self._scenery = PhaseScenery(phases, width, height, seed) if phases else None
        self._tissue = self._paint_tissue(np.random.default_rng(seed))

    def draw(self, motion: Motion, index: int, time_s: float) -> np.ndarray:
        """Return one RGB picture (height, width, 3)."""
        if self._scenery and (theatre := self._scenery.outside(time_s)) is not None:
            return theatre
        camera = complex(motion.camera[index])
        centre = (MARGIN * (1 + 1j) + camera) * self._width + complex(self._width, self._height) / 2
        picture = cv2.getRectSubPix(self._tissue, (self._width, self._height), (centre.real, centre.imag))
        picture = self._scenery.on_tissue(picture, time_s) if self._scenery else picture
        tip = complex(motion.right[index]) - camera
        self._instrument(picture, 0.6 - 0.4j, complex(motion.assistant[index]) - camera, 0.0, (95, 105, 125))
        self._instrument(picture, -0.15 + 0.8j, complex(motion.left[index]) - camera, 0.15, (50, 50, 58))
        self._instrument(picture, 1.15 + 0.8j, tip, float(motion.jaws[index]), (50, 50, 58))
        if (energy := float(motion.energy[index])) > 0.05:
            self._disc(picture, tip, 0.014 * energy, (255, 235, 170))
            for puff in range(3):
                age = (1.1 * time_s + puff / 3) % 1
                place = tip - (0.03 + 0.15 * age) * cmath.rect(1, 1.3 + 0.25 * puff)
                self._disc(picture, place, 0.11 * energy * age * (1 - age), (205, 185, 180))
        return picture

    def _paint_tissue(self, rng: np.random.Generator) -> np.ndarray:
        size = (round(self._width * (1 + 2 * MARGIN)), round(self._height + 2 * MARGIN * self._width))

        def blotches(cells: int) -> np.ndarray:
            return cv2.resize(rng.normal(size=(cells * 3 // 4, cells)), size, interpolation=cv2.INTER_CUBIC)[..., None]

        fat = np.clip(blotches(8) - 0.3, 0, 1)
        vessels = np.exp(-((blotches(10) / 0.07) ** 2))
        colours = (1 - fat) * np.array([175, 78, 76]) + fat * np.array([215, 175, 115])
        light = 1 + 0.12 * blotches(12) + 0.07 * blotches(32) + 0.05 * blotches(80) - 0.3 * vessels
        return np.clip(colours * light * self._tint, 0, 255).astype(np.uint8)

    def _instrument(self, picture: np.ndarray, port: complex, tip: complex, jaws: float, shaft: Colour) -> None:
        back = (port - tip) / abs(port - tip)
        wrist = tip + 0.07 * back
        self._line(picture, wrist, port, 0.05, shaft)
        self._line(picture, wrist + 0.07 * back, wrist + 0.08 * back, 0.04, (150, 150, 160))
        for side in (-1, 1):
            jaw = wrist - 0.075 * back * cmath.rect(1, side * (0.06 + 0.55 * jaws))
            self._line(picture, wrist, jaw, 0.014, (215, 215, 225))

    def _line(self, picture: np.ndarray, start: complex, end: complex, width: float, colour: Colour) -> None:
        thickness = max(1, round(width * self._width))
        cv2.line(picture, self._point(start), self._point(end), self._tinted(colour), thickness, shift=FRACTION_BITS)

    def _disc(self, picture: np.ndarray, centre: complex, radius: float, colour: Colour) -> None:
        size = self._point(radius)[0]
        cv2.circle(picture, self._point(centre), size, self._tinted(colour), cv2.FILLED, shift=FRACTION_BITS)

    def _point(self, place: complex) -> tuple[int, int]:
        scaled = place * (self._width << FRACTION_BITS)
        return round(scaled.real), round(scaled.imag)

    def _tinted(self, colour: Colour) -> list[float]:
        return [value * gain for value, gain in zip(colour, self._tint, strict=True)]
