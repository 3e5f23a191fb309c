"""A whole simulated operation: its phases, and what each of them looks like."""

import zlib

import cv2
import numpy as np

from surgest.core.steps import OUT_OF_BODY
from surgest.core.timeline import Gesture, Span, Timeline, window_without

STEP = "dissection"
# The usual share of the time that the step leaves.
OTHER_PHASES = {"access": 0.2, "exposure": 0.3, "haemostasis": 0.3, "closure": 0.2}
LABELS = ["access", "exposure", STEP, "haemostasis", "closure", OUT_OF_BODY]
# One phase's organ gives way to the next one's over about this time, so that no edge is sharp.
FADE_S = 3.0
OUTSIDE_CHANCE, OUTSIDE_S = 0.5, (4, 8)


def draw_phases(step_s: float, operation_s: float, rng: np.random.Generator) -> Timeline:
    """Return the phases in their usual order. In some operations the scope is taken out once, to be cleaned."""
    shares = np.array(list(OTHER_PHASES.values())) * rng.lognormal(0, 0.3, len(OTHER_PHASES))
    lengths_s = np.insert(shares / shares.sum() * (operation_s - step_s), LABELS.index(STEP), step_s)
    edges_s = np.append(0, lengths_s.cumsum()).round(1).tolist()
    phases = Timeline(map(Gesture, edges_s[:-1], edges_s[1:], LABELS))
    if rng.random() > OUTSIDE_CHANCE:
        return phases
    start_s = round(rng.uniform(0.1, 0.8) * edges_s[-1], 1)
    outside = Span(start_s, min(round(start_s + rng.uniform(*OUTSIDE_S), 1), edges_s[-1]))
    return Timeline(
        [*phases.within(window_without((Span(0, edges_s[-1]),), [outside])), Gesture(*outside, OUT_OF_BODY)]
    )


class PhaseScenery:
    """What the phases look like. Each shows an organ of its own colour and place, which vary from case to case."""

    def __init__(self, phases: Timeline, width: int, height: int, seed: int) -> None:
        self._phases, self._size = phases.gestures, (width, height)
        self._starts_s = np.array([phase.start_s for phase in phases])
        self._organs = {phase.label: self._organ(phase.label, seed) for phase in phases}
        drapes = np.random.default_rng([seed, 2]).uniform(0.5, 1.2, (6, 8, 1)) * (70, 135, 160)
        self._theatre = cv2.resize(drapes.astype(np.uint8), self._size, interpolation=cv2.INTER_CUBIC)

    def outside(self, time_s: float) -> np.ndarray | None:
        """Return a picture of the theatre if the scope is outside the body then, and otherwise None."""
        if self._phases[self._index(time_s)].label != OUT_OF_BODY:
            return None
        return np.roll(self._theatre, round(20 * time_s), axis=1)

    def on_tissue(self, tissue: np.ndarray, time_s: float) -> np.ndarray:
        earlier, later = (self._phases[self._index(time_s + side * FADE_S)] for side in (-1, 1))
        share = float(np.clip(0.5 + (time_s - later.start_s) / (2 * FADE_S), 0, 1))
        gains = cv2.addWeighted(self._organs[earlier.label], 1 - share, self._organs[later.label], share, 0)
        return cv2.multiply(tissue, gains, scale=1 / 128)

    def _index(self, time_s: float) -> int:
        return max(0, int(self._starts_s.searchsorted(time_s, "right")) - 1)

    def _organ(self, label: str, seed: int) -> np.ndarray:
        """Return a phase's gains (height, width, 3), in which 128 leaves the tissue as it is."""
        usual, of_case = (np.random.default_rng([zlib.crc32(label.encode()), *more]) for more in ([], [seed]))
        centre = (usual.uniform(0.15, 0.85, 2) + of_case.normal(0, 0.05, 2)) * self._size
        colour = 128 * (
            usual.uniform(0.5, 1.3) * np.array([1, *usual.uniform(0.7, 1.1, 2)]) + of_case.normal(0, 0.04, 3)
        )
        gains = np.full((*self._size[::-1], 3), 128, np.uint8)
        axes = (round(0.25 * self._size[0]), round(0.14 * self._size[0]))
        cv2.ellipse(
            gains, centre.astype(int).tolist(), axes, usual.uniform(0, 180), 0, 360, colour.tolist(), cv2.FILLED
        )
        return gains
