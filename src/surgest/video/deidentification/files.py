"""A copy of a recording that any browser plays, on the same clock. It has pictures only: no sound and no metadata."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from surgest.core.grid import first_sample_from
from surgest.core.timeline import WHOLE_RECORDING, Span, Window, joined_spans, window_without
from surgest.storage.files import atomic_write
from surgest.video.recording import Recording, Scaler

SHARED_VIDEO, CONTACT_SHEET, COPY_RECORD = SHARED_FILES = "video.mp4", "contact_sheet.html", "copy.json"
RATE_HZ = 30
MAX_HEIGHT = 720
# Every usual frame rate is a whole number of these.
TICK_S = Fraction(1, 120_000)
# An RGB picture, or None for black, after the times at which it comes and goes.
Shown = tuple[float, float, np.ndarray | None]


def copy_size(recording: Recording) -> tuple[int, int]:
    """Return the width and height of a copy, which are even."""
    shrink = min(1, MAX_HEIGHT / recording.size[1])
    width, height = (max(2, 2 * round(shrink * side / 2)) for side in recording.size)
    return width, height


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


def write_copy(
    recording: Recording,
    path: Path,
    blank_times: Sequence[Span] = (),
    report: Callable[[float], None] = lambda _: None,
    blank_step: int = 1,
) -> None:
    """`report` is told the share that is done. In a long blank time, only each `blank_step`th picture is written."""
    size, total = copy_size(recording), first_sample_from(recording.duration_s, RATE_HZ)
    scale = Scaler(*size, "rgb24", recording.crop)
    # A picture that is held into a blank time may have been taken at its edge, so edges are widened by a sample.
    hidden = joined_spans(Span(start_s - 1 / RATE_HZ, end_s + 1 / RATE_HZ) for start_s, end_s in blank_times)

    def pictures() -> Iterator[Shown]:
        for sample, frame in _unless_hidden(recording, hidden, blank_step):
            yield sample / RATE_HZ, (sample + 1) / RATE_HZ, None if frame is None else scale(frame)
            report(sample / total)

    write_pictures(path, size, RATE_HZ, pictures())


def _unless_hidden(recording: Recording, hidden: Window, blank_step: int) -> Iterator[tuple[int, av.VideoFrame | None]]:
    """Of a hidden time only the edges are decoded, which shows whether a picture taken in it is held beyond it."""
    margin_s, total = 2 / RATE_HZ, first_sample_from(recording.duration_s, RATE_HZ)
    skipped = [
        Span(start_s + margin_s, end_s - margin_s) for start_s, end_s in hidden if end_s - start_s > 2 * margin_s
    ]
    source, is_blank, due = None, False, 0
    for sample, frame in recording.sample(RATE_HZ, window_without(WHOLE_RECORDING, skipped)):
        yield from ((each, None) for each in range(due, sample, blank_step))
        is_blank = (frame is source and is_blank) or any(start < sample / RATE_HZ < end for start, end in hidden)
        yield sample, None if is_blank else frame
        source, due = frame, sample + 1
    yield from ((each, None) for each in sorted({*range(due, total, blank_step), total - 1}) if each >= due)
