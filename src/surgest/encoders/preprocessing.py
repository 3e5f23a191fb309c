"""From decoded pictures to what each encoder takes: cropped, scaled and, if it asks for that, stabilised."""

from collections.abc import Sequence

import av
import numpy as np

from surgest.encoders.flow import aligned_sample
from surgest.encoders.settings import InputSettings
from surgest.video.camera_motion import SIZE
from surgest.video.crop import Crop
from surgest.video.recording import Scaler
from surgest.video.stabilising import Stabiliser, View, in_view

# The width, the height and whether it is grey, of the picture that the stabiliser follows.
STABILISER_FORMAT = (*SIZE, True)


class Preprocessor:
    """For one recording, whose samples it is given in order."""

    def __init__(self, inputs: Sequence[InputSettings], rate_hz: float, crop: Crop | None) -> None:
        self._inputs, self._rate_hz = inputs, rate_hz
        self._formats = [(each.width, each.height, each.kind == "flow") for each in inputs]
        self._stabilises = any(each.stabilise for each in inputs)
        needed = [*self._formats, STABILISER_FORMAT] if self._stabilises else self._formats
        self._scalers = {
            (width, height, grey): Scaler(width, height, "gray" if grey else "rgb24", crop)
            for width, height, grey in needed
        }
        self._next_sample: int | None = None

    def __call__(self, sample: int, frame: av.VideoFrame) -> list[np.ndarray]:
        scaled = {key: scale(frame) for key, scale in self._scalers.items()}
        pictures = [scaled[key] for key in self._formats]
        if not self._stabilises:
            return pictures
        if sample != self._next_sample:
            self._stabiliser, self._before = Stabiliser(self._rate_hz), pictures
        view = self._stabiliser.step(scaled[STABILISER_FORMAT])
        before, self._before, self._next_sample = self._before, pictures, sample + 1
        return [_stabilised(*each, view) for each in zip(self._inputs, before, pictures, strict=True)]


def _stabilised(settings: InputSettings, before: np.ndarray, picture: np.ndarray, view: View) -> np.ndarray:
    if not settings.stabilise:
        return picture
    return aligned_sample(before, picture, view) if settings.kind == "flow" else in_view(picture, view.pose)
