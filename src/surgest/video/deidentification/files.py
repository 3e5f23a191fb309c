"""The files of a shared copy. Any browser plays its video, which has pictures only: no sound and no metadata."""

import math
from collections import deque
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from surgest.storage.files import atomic_write

SHARED_VIDEO, CONTACT_SHEET, COPY_RECORD = SHARED_FILES = "video.mp4", "contact_sheet.html", "copy.json"
# Every usual frame rate is a whole number of these.
TICK_S = Fraction(1, 120_000)
# An RGB picture, or None for black, after the times at which it comes and goes.
Shown = tuple[float, float, np.ndarray | None]


def write_pictures(path: Path, size: tuple[int, int], rate_hz: float, pictures: Iterable[Shown]) -> None:
    """Write an MP4 file whose pictures keep their own times. `rate_hz` is their mean rate."""
    width, height = size
    black = cv2.cvtColor(np.zeros((height, width, 3), np.uint8), cv2.COLOR_RGB2YUV_I420)
    # With no B-frames, packets come in the order of their pictures, and the last one's length ends the file.
    settings = {"preset": "superfast", "crf": "24", "bf": "0", "g": str(math.ceil(rate_hz))}
    options, lengths = {"movflags": "faststart", "fflags": "+bitexact"}, deque[int]()
    with atomic_write(path) as partial, av.open(str(partial.absolute()), "w", "mp4", options=options) as container:
        stream = container.add_stream("libx264", Fraction(rate_hz).limit_denominator(1001), settings, time_base=TICK_S)
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = width, height, "yuv420p", TICK_S

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = lengths.popleft()
                container.mux(packet)

        for start_s, end_s, picture in pictures:
            start, end = (round(each * TICK_S.denominator) for each in (start_s, end_s))
            if end > start:
                planes: np.ndarray = black if picture is None else cv2.cvtColor(picture, cv2.COLOR_RGB2YUV_I420)
                frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
                frame.pts, frame.time_base = start, TICK_S
                lengths.append(end - start)
                encode(frame)
        encode(None)
