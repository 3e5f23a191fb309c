"""Pictures on the time grid as they arrive: from a file played in real time, a pipe or a capture device."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from queue import Queue
from typing import NamedTuple

import av
from av.container import InputContainer

from surgest.core.errors import InputError
from surgest.core.grid import first_sample_from
from surgest.video.container import OPEN_OPTIONS, in_display_order, opened
from surgest.video.probe import display_size
from surgest.video.recording import Recording

logger = logging.getLogger(__name__)

STANDARD_INPUT = "-"
# FFmpeg would otherwise hold back the first five seconds of a stream to study them.
PIPE_OPTIONS = OPEN_OPTIONS | {
    "protocol_whitelist": "file,pipe",
    "format_whitelist": "mov,matroska,avi,mpeg,mpegts,flv,nut,yuv4mpegpipe",
    "analyzeduration": "200000",
}
MAX_JUMP_S = 10
MAX_WAITING_SAMPLES = 25


class Arrival(NamedTuple):
    sample: int
    picture: av.VideoFrame
    display_size: tuple[int, int]
    # When the sample's instant came, by `time.monotonic`.
    due: float


def arrivals(source: Path | str, rate_hz: float, paced: bool = True) -> Iterator[Arrival]:
    """Yield every sample, however late. Only a file is `paced`, since anything else has its own pace."""
    path = Path(source)
    if source == STANDARD_INPUT or path.is_fifo() or path.is_char_device():
        return _in_background(_stream_arrivals(source, rate_hz))
    return _file_arrivals(Recording.open([path]), rate_hz, paced)


def _file_arrivals(recording: Recording, rate_hz: float, paced: bool) -> Iterator[Arrival]:
    began = None
    for sample, picture in recording.sample(rate_hz):
        began = began or time.monotonic()
        due = began + sample / rate_hz if paced else time.monotonic()
        time.sleep(max(0, due - time.monotonic()))
        yield Arrival(sample, picture, recording.size, due)


def _stream_arrivals(source: Path | str, rate_hz: float) -> Iterator[Arrival]:
    address = "pipe:0" if source == STANDARD_INPUT else str(Path(source).absolute())
    is_device = Path(source).is_char_device()
    options, kind = ({}, "v4l2") if is_device else (PIPE_OPTIONS, None)
    with opened(address, source, options, kind) as (container, stream):
        frames = in_display_order(_decodable(container, stream, source), stream)
        sample, began = 0, math.inf
        for until_s, picture in _shown_until(frames, float(stream.time_base or 0), source):
            # No picture comes before its time, so the earliest that any came tells when the source began.
            began = min(began, time.monotonic() - until_s)
            while sample < first_sample_from(until_s, rate_hz):
                yield Arrival(
                    sample, picture, display_size(picture, stream.sample_aspect_ratio), began + sample / rate_hz
                )
                sample += 1
        if not sample:
            raise InputError(f"{source}: no pictures could be decoded")


def _in_background(items: Iterator[Arrival]) -> Iterator[Arrival]:
    """Yield the items as another thread reads them, since FFmpeg cannot be interrupted while a source is silent."""
    waiting: Queue[Arrival | Exception | None] = Queue(MAX_WAITING_SAMPLES)

    def read() -> None:
        try:
            for item in items:
                waiting.put(item)
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    threading.Thread(target=read, daemon=True).start()
    while (item := waiting.get()) is not None:
        if isinstance(item, Exception):
            raise item
        yield item


def _decodable(container: InputContainer, stream: av.VideoStream, source: Path | str) -> Iterator[av.VideoFrame]:
    """Yield the pictures that can be decoded. A stream is often joined between key pictures, and may lose packets."""
    warned = False
    for packet in container.demux(stream):
        try:
            yield from stream.decode(packet)
        except av.InvalidDataError:
            if not warned:
                logger.warning("%s: some pictures cannot be decoded, and are left out.", source)
            warned = True


def _shown_until(
    frames: Iterator[tuple[int, av.VideoFrame]], tick_s: float, source: Path | str
) -> Iterator[tuple[float, av.VideoFrame]]:
    """Yield each picture once the next has come, after the time at which it goes. Jumps of the clock are left out."""
    origin, shown = next(frames, (0, None))
    last, step = origin, 0
    for stamp, frame in frames:
        if not 0 <= (stamp - last) * tick_s <= MAX_JUMP_S:
            logger.warning("%s: its clock jumps by %.1f s, which is left out.", source, (stamp - last) * tick_s)
            origin, last = origin + stamp - step - last, stamp - step
        assert shown is not None
        yield (stamp - origin) * tick_s, shown
        last, step, shown = stamp, stamp - last, frame
    if shown is not None:
        yield (last + step - origin) * tick_s, shown
