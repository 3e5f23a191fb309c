"""From decoded pictures to what each encoder takes: cropped, scaled and, if it asks for that, stabilised."""

from collections.abc import Sequence
from functools import cache

import av
import numpy as np

from surgest.encoders.base import VideoEncoder
from surgest.video.crop import Crop
from surgest.video.recording import Scaler
from surgest.video.stabilising import SIZE, Stabiliser, View, aligned_pair, components, in_view

# A picture's width and height, and whether it is grey.
Format = tuple[int, int, bool]
STABILISER_FORMAT = (*SIZE, True)


class Preprocessor:
    """Prepares the pictures of one recording, which it must be given in order."""

    def __init__(self, encoders: Sequence[VideoEncoder], rate_hz: float, crop: Crop | None) -> None:
        self._rate_hz = rate_hz
        self._inputs = [((each.width, each.height, each.is_grey), each.stabilise) for each in encoders]
        self._stabilised = {key for key, stabilises in self._inputs if stabilises}
        needed = [key for key, _ in self._inputs] + ([STABILISER_FORMAT] if self._stabilised else [])
        self._scalers = {
            (width, height, grey): Scaler(width, height, "gray" if grey else "rgb24", crop)
            for width, height, grey in needed
        }
        self._next_sample: int | None = None
        self._frame: av.VideoFrame | None = None

    def __call__(self, sample: int, frame: av.VideoFrame) -> list[np.ndarray]:
        """Return the picture as each of the encoders takes it."""
        if frame is not self._frame:
            self._frame, self._scaled = frame, {key: scale(frame) for key, scale in self._scalers.items()}
        scaled = self._scaled
        steady = self._steadied(sample, scaled) if self._stabilised else {}
        return [(steady if stabilises else scaled)[key] for key, stabilises in self._inputs]

    def _steadied(self, sample: int, scaled: dict[Format, np.ndarray]) -> dict[Format, np.ndarray]:
        if sample != self._next_sample:
            self._stabiliser, self._before = Stabiliser(self._rate_hz), scaled
        view = self._stabiliser.step(scaled[STABILISER_FORMAT])
        before, self._before, self._next_sample = self._before, scaled, sample + 1
        return {
            key: aligned_sample(before[key], scaled[key], view) if key[2] else in_view(scaled[key], view.pose)
            for key in self._stabilised
        }


def aligned_sample(before: np.ndarray, picture: np.ndarray, view: View) -> np.ndarray:
    """Return the record that a stabilised encoder of grey pictures takes: the aligned pair, and the camera's motion."""
    sample = np.empty((), _aligned_type(picture.shape))
    sample["pair"], sample["camera"] = aligned_pair(before, picture, view), components(view.motion)
    return sample


@cache
def _aligned_type(shape: tuple[int, ...]) -> np.dtype:
    return np.dtype([("pair", np.uint8, (2, *shape)), ("camera", np.float32, 4)])
