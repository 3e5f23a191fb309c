"""Filming a simulated operation as one site's recorder would."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from scipy.interpolate import CubicSpline

from surgest.cohort.simulation.motion import plan_motion
from surgest.cohort.simulation.scene import Scene
from surgest.cohort.simulation.script import SurgeonStyle
from surgest.core.timeline import Timeline

# Every rate used here is a whole number of these ticks.
TICK_S = Fraction(1, 30000)

# A hand-held scope's viewpoint and its sway are each a shift to the right and down, in picture widths, the logarithm
# of the zoom, and the roll in radians.
VIEWPOINT = np.array([0.04, 0.04, 0.08, 0.2])
SWAY = np.array([0.015, 0.015, 0.03, 0.03])
SWAY_EVERY_S = 0.8
RADIUS_WIDTHS = 0.46


@dataclass(frozen=True)
class Camera:
    # None is a variable rate, which drifts between 15 and 40 pictures a second.
    fps: Fraction | None
    width: int
    height: int
    # Gains of red, green and blue.
    tint: tuple[float, float, float]
    hand_held: bool = False

    def ticks(self, duration_s: float, rng: np.random.Generator) -> np.ndarray:
        """Return the time of each picture, in ticks."""
        if self.fps is not None:
            return np.arange(0, round(duration_s / TICK_S), round(1 / (self.fps * TICK_S)))
        steps = np.repeat(rng.choice([750, 1000, 1500, 2000], size=int(2 * duration_s) + 1), 20)
        ticks = np.cumsum([0, *steps])
        return ticks[ticks < duration_s / TICK_S]


SITES = {
    "north": Camera(Fraction(25), 192, 144, (1.0, 1.0, 1.0)),
    "east": Camera(Fraction(30000, 1001), 208, 144, (0.9, 1.1, 1.15)),
    "south": Camera(Fraction(60), 160, 120, (1.1, 1.05, 0.8)),
    "west": Camera(None, 176, 144, (0.75, 0.75, 0.85)),
}


def film(
    path: Path,
    timeline: Timeline,
    style: SurgeonStyle,
    camera: Camera,
    duration_s: float,
    seed: int,
    phases: Timeline | None = None,
) -> None:
    """Write an H.264 video of the timeline. One seed gives one operation, whatever the camera."""
    ticks = camera.ticks(duration_s, np.random.default_rng(seed))
    times_s = ticks * float(TICK_S)
    motion = plan_motion(timeline, style, times_s, duration_s, seed)
    scene = Scene(camera.width, camera.height, camera.tint, seed, phases)
    scope = Scope(camera.width, camera.height, duration_s, seed) if camera.hand_held else None
    with av.open(str(path), "w", options={"fflags": "bitexact"}) as container:
        container.metadata["comment"] = "Simulated by surgest"
        # One thread, so that the same seed gives the same bytes on any number of cores.
        options = {"preset": "ultrafast", "crf": "27", "threads": "1"}
        stream = container.add_stream("libx264", camera.fps or 30, options)
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = camera.width, camera.height, "yuv420p"
        stream.time_base = encoder.time_base = TICK_S
        for index, tick in enumerate(ticks):
            picture = scene.draw(motion, index, times_s[index])
            planes = cv2.cvtColor(scope.show(picture, times_s[index]) if scope else picture, cv2.COLOR_RGB2YUV_I420)
            frame = av.VideoFrame.from_ndarray(planes.astype(np.uint8, copy=False), format="yuv420p")
            frame.pts, frame.time_base = int(tick), TICK_S
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


class Scope:
    """A hand-held scope: a viewpoint for each case, sway, a round field of view and text on the screen."""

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
