"""Decoding only what the wanted times need. Each gets the very picture that decoding from the start would give."""

import bisect
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

import av
import numpy as np
from av.container import InputContainer
from av.video.frame import PictureType

from surgest.core.timeline import TIME_TOLERANCE_S
from surgest.video.container import REORDER_DEPTH, in_display_order, shuffles_stamps

# In these, a picture's timestamp does not depend on where reading began. In an MPEG program stream it does.
SEEKABLE_FORMATS = ("mov", "matroska", "avi", "asf", "mpegts", "flv", "mxf")
# A seek may land after the key picture that is needed. It is then tried again from so much earlier.
STEPS_BACK_S = (0, 1, 4, 16, 64)
# A seek empties the decoder, which is worth it if it spares more pictures than this.
MIN_SPARED_PICTURES = 12
# Where the file's index shows no key picture, as in a transport stream, a jump must be this long.
MIN_BLIND_JUMP_S = 20

Stamped = tuple[int, av.VideoFrame]


class SeekFailed(Exception):
    """No key picture was found before the wanted time, and the stream's position is lost."""


class SparseDecoder:
    """Yields pictures in display order, from the first on. Between the wanted `times_s`, some are left out.

    A seek may land before the last picture that was yielded, and some then come again.
    """

    def __init__(self, container: InputContainer, stream: av.VideoStream, times_s: np.ndarray, fps: float) -> None:
        self._container, self._stream, self._tick_s = container, stream, float(stream.time_base or 0)
        self._times_s, self._min_spared = times_s, MIN_SPARED_PICTURES / fps / self._tick_s
        self._seekable = container.format.name.split(",")[0] in SEEKABLE_FORMATS
        # The timestamps of the wanted times, which are known once the first picture is.
        self._wanted: list[float] = []

    def __iter__(self) -> Iterator[Stamped]:
        frames = in_display_order(self._decoded(), self._stream)
        latest, frame = next(frames)
        self._wanted = (latest + self._times_s / self._tick_s).tolist()
        yield latest, frame
        considered = None
        while stamped := next(frames, None):
            latest = max(latest, stamped[0])
            yield stamped
            upcoming = bisect.bisect_left(self._wanted, latest - 2 * TIME_TOLERANCE_S / self._tick_s)
            if upcoming < len(self._wanted) and upcoming != considered:
                considered = upcoming
                if self._is_far(int(self._wanted[upcoming]), latest):
                    frames = self._from_key_picture(int(self._wanted[upcoming]))

    def _is_far(self, stamp: int, latest: int) -> bool:
        if not self._seekable or stamp - latest <= self._min_spared:
            return False
        index = self._stream.index_entries
        if (key := index.search_timestamp(stamp)) >= 0 and index[key].timestamp - latest > self._min_spared:
            return True
        return (stamp - latest) * self._tick_s > MIN_BLIND_JUMP_S

    def _from_key_picture(self, stamp: int) -> Iterator[Stamped]:
        """Return the pictures from a key picture at or before the stamp.

        The decoder must confirm that it is one, since indexes and seeks can be wrong.
        """
        for back_s in STEPS_BACK_S:
            try:
                self._container.seek(stamp - round(back_s / self._tick_s), stream=self._stream)
                decoded = self._decoded()
                key = next((each for each in decoded if _is_key(each) or each.pts is None or each.pts > stamp), None)
                if key is None or key.pts is None or not _is_key(key):
                    continue
                # Where stamps are shuffled, the key picture may take that of an earlier one, which cannot be decoded.
                frames = islice(
                    in_display_order(chain([key], decoded), self._stream), shuffles_stamps(self._stream), None
                )
                if (first := next(frames, None)) and first[0] <= stamp:
                    return chain([first], frames)
            except av.FFmpegError:
                continue
        raise SeekFailed

    def _decoded(self) -> Iterator[av.VideoFrame]:
        stream, context = self._stream, self._stream.codec_context
        # In these, a packet is one whole picture with a true stamp.
        if not self._container.format.name.startswith(("mov", "matroska")) or context.name != "h264":
            yield from self._container.decode(stream)
            return
        for packet, next_stamp in _with_next_stamps(self._container.demux(stream)):
            context.skip_frame = "DEFAULT" if self._is_shown(packet.pts, next_stamp) else "NONREF"
            yield from stream.decode(packet)

    def _is_shown(self, stamp: int | None, next_stamp: int | None) -> bool:
        if stamp is None or next_stamp is None or not self._wanted:
            return True
        tolerance = TIME_TOLERANCE_S / self._tick_s
        first = bisect.bisect_left(self._wanted, stamp - 1.5 * tolerance)
        return first < len(self._wanted) and self._wanted[first] < next_stamp - 0.5 * tolerance


def _is_key(frame: av.VideoFrame) -> bool:
    """Return whether decoding can begin at a picture. With intra refresh, H.264 marks predicted pictures as key too."""
    return frame.key_frame and frame.pict_type == PictureType.I


def _with_next_stamps(packets: Iterator[av.Packet]) -> Iterator[tuple[av.Packet, int | None]]:
    """Yield each packet with the stamp of the picture that is shown after its own, or None if that is not known."""
    waiting: deque[av.Packet] = deque()
    stamps: deque[int] = deque(maxlen=3 * REORDER_DEPTH)

    def oldest() -> tuple[av.Packet, int | None]:
        packet = waiting.popleft()
        stamp = packet.pts
        return packet, None if stamp is None else min((each for each in stamps if each > stamp), default=None)

    for packet in packets:
        waiting.append(packet)
        if packet.pts is not None and not packet.is_discard:
            stamps.append(packet.pts)
        if len(waiting) > REORDER_DEPTH:
            yield oldest()
    while waiting:
        yield oldest()
