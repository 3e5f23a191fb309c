"""Playing a recording in a browser: as it is, or in short pieces that are each made when they are asked for."""

import io
import math
import threading
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice
from typing import Literal

import av

from surgest.core.errors import InputError
from surgest.core.timeline import Span
from surgest.video.container import open_video, stamped_frames
from surgest.video.recording import Recording, Scaler

Codec = Literal["h264", "vp9"]
SEGMENT_S = 2
MAX_RATE_HZ, MAX_HEIGHT = 30, 540
# Neither reorders pictures, so a piece starts with its first.
ENCODERS: dict[Codec, tuple[str, dict[str, str]]] = {
    "h264": ("libx264", {"preset": "ultrafast", "tune": "zerolatency", "crf": "22", "profile": "baseline"}),
    "vp9": ("libvpx-vp9", {"deadline": "realtime", "cpu-used": "8", "lag-in-frames": "0", "crf": "32", "b": "0"}),
}
FRAGMENTED = {"movflags": "empty_moov+default_base_moof+frag_keyframe"}
PLAYABLE_PROFILES = ("Constrained Baseline", "Baseline", "Main", "High")


def plays_as_it_is(recording: Recording) -> bool:
    """Return whether a browser shows the recording's file, with its first picture at time zero."""
    if len(recording.parts) > 1 or recording.crop or recording.parts[0].info.cut_short:
        return False
    with open_video(recording.parts[0].path) as (container, stream):
        origin, first = next(stamped_frames(container, stream))
        is_mp4 = container.format.name.startswith("mov") and stream.codec_context.name == "h264"
        usual = stream.profile in PLAYABLE_PROFILES and first.format.name == "yuv420p"
        sounds = {each.codec_context and each.codec_context.name for each in container.streams.audio}
        return is_mp4 and usual and origin == 0 and not container.start_time and sounds <= {"aac"}


def shown_rate_hz(recording: Recording) -> int:
    return min(MAX_RATE_HZ, math.ceil(recording.parts[0].info.mean_fps - 0.01))


class Segments:
    """The pieces of a recording. Those that are asked for in order go on decoding where the last one ended."""

    def __init__(self, recording: Recording) -> None:
        self._recording, self._rate_hz, self._decoding = recording, shown_rate_hz(recording), threading.Lock()
        self._width, self._height = recording.even_size(MAX_HEIGHT)
        self._scale = Scaler(self._width, self._height, "rgb24", recording.crop)
        self._pictures: Iterator[tuple[int, av.VideoFrame]] = iter(())
        self._next: int | None = None

    def segment(self, index: int, codec: Codec) -> bytes:
        """Return a fragmented MP4 whose time 0 is `index * SEGMENT_S` of the recording."""
        if not 0 <= index * SEGMENT_S < self._recording.duration_s:
            raise InputError(f"the video has no piece {index}")
        content, (encoder, options) = io.BytesIO(), ENCODERS[codec]
        with self._decoding, av.open(content, "w", "mp4", options=FRAGMENTED) as container:
            if index != self._next:
                self._pictures = self._recording.sample(self._rate_hz, (Span(index * SEGMENT_S, math.inf),))
            self._next = None
            stream = container.add_stream(encoder, self._rate_hz, options)
            assert isinstance(stream, av.VideoStream)
            stream.width, stream.height, stream.pix_fmt = self._width, self._height, "yuv420p"
            for place, (_, frame) in enumerate(islice(self._pictures, SEGMENT_S * self._rate_hz)):
                shown = av.VideoFrame.from_ndarray(self._scale(frame), "rgb24")
                shown.pts, shown.time_base = place, Fraction(1, self._rate_hz)
                container.mux(stream.encode(shown))
            container.mux(stream.encode())
            self._next = index + 1
        return content.getvalue()
