"""Pictures on the time grid as they arrive: from a file played in real time, a pipe or a capture device."""

import logging
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer

from surgest.errors import InputError
from surgest.grid import first_sample_from
from surgest.video.container import OPEN_OPTIONS, open_video, opened, stamped_frames
from surgest.video.probe import display_size

logger = logging.getLogger(__name__)

STANDARD_INPUT = "-"
# FFmpeg would otherwise hold back the first five seconds of a stream to study them.
PIPE_OPTIONS = OPEN_OPTIONS | {
    "protocol_whitelist": "file,pipe",
    "format_whitelist": "mov,matroska,avi,mpeg,mpegts,flv,nut,yuv4mpegpipe",
    "analyzeduration": "200000",
}
MAX_JUMP_S = 10


class Arrival(NamedTuple):
    sample: int
    picture: av.VideoFrame
    display_size: tuple[int, int]
    # When the sample's instant came, by `time.monotonic`.
    due: float


def arrivals(source: Path | str, rate_hz: float, paced: bool = True) -> Iterator[Arrival]:
    """Every sample, however late. Only a file is `paced`: anything else has its own pace."""
    path = Path(source)
    opening: AbstractContextManager[tuple[InputContainer, av.VideoStream]]
    if source == STANDARD_INPUT or path.is_fifo():
        opening = opened("pipe:0" if source == STANDARD_INPUT else str(path.absolute()), source, PIPE_OPTIONS)
    else:
        opening = opened(str(path), source, {}, "v4l2") if path.is_char_device() else open_video(path)
    with opening as (container, stream):
        sample, began = 0, None
        for until_s, picture in _shown_until(stamped_frames(container, stream), float(stream.time_base or 0), source):
            size = display_size(picture, stream.sample_aspect_ratio)
            # No picture comes before its time, so the earliest that any came tells when the source began.
            began = time.monotonic() if began is None else began
            began = began if paced and path.is_file() else min(began, time.monotonic() - until_s)
            while sample < first_sample_from(until_s, rate_hz):
                due = began + sample / rate_hz
                if paced and path.is_file():
                    time.sleep(max(0, due - time.monotonic()))
                yield Arrival(sample, picture, size, due)
                sample += 1
        if not sample:
            raise InputError(f"{source}: no pictures could be decoded")


def _shown_until(
    frames: Iterator[tuple[int, av.VideoFrame]], tick_s: float, source: Path | str
) -> Iterator[tuple[float, av.VideoFrame]]:
    """A picture is given once the next has come. A clock that jumps is taken to have gone on as usual."""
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
