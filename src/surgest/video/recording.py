"""A recording, in one file or several, and its pictures on the time grid."""

import heapq
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Literal

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from surgest.core.errors import InputError
from surgest.core.grid import first_sample_from, window_samples
from surgest.core.limits import MAX_HOURS
from surgest.core.timeline import WHOLE_RECORDING, Window
from surgest.video.container import open_video, stamped_frames
from surgest.video.crop import WHOLE_PICTURE, Crop
from surgest.video.probe import (
    MISSING_TAIL_S,
    CutShort,
    VideoInfo,
    held_for,
    lead_s,
    lost_between_s,
    picture_times,
    probe,
)
from surgest.video.seeking import SeekFailed, SparseDecoder

logger = logging.getLogger(__name__)

# Raise it when a sample comes to show another picture, or the picture is scaled otherwise. Caches are keyed by it.
SAMPLING_VERSION = 1
# Smaller pictures decode faster than they are encoded, and gain nothing from more threads.
THREADED_PIXELS = 1280 * 720

# A picture, after the times at which it comes and goes.
Picture = tuple[float, float, av.VideoFrame]


@dataclass(frozen=True)
class Part:
    path: Path
    info: VideoInfo


@dataclass(frozen=True)
class Recording:
    """Parts that play one after another. Time zero is the first picture shown."""

    parts: tuple[Part, ...]
    # The crop is in shares of the picture.
    crop: Crop | None = None

    @classmethod
    def open(cls, paths: Sequence[Path], crop: Crop | None = None, allow_cut_short: bool = False) -> "Recording":
        if not paths:
            raise InputError("no video is given")
        try:
            parts = [Part(path, probe(path, allow_cut_short)) for path in paths]
        except CutShort as error:
            raise InputError(f"{error}; --allow-cut-short uses what is there") from error
        for place, (part, later) in enumerate(zip(parts, paths[1:], strict=False)):
            parts[place] = Part(part.path, held_for(part.info, lost_between_s(part.path, part.info.duration_s, later)))
        recording = cls.of(parts, crop)
        for warning in recording.warnings:
            logger.warning("%s", warning)
        return recording

    @classmethod
    def of(cls, parts: Sequence[Part], crop: Crop | None) -> "Recording":
        """Return the recording of these parts. A crop in pixels is of the first, and keeps its shares in the others."""
        if cut := [part.path for part in parts[:-1] if part.info.cut_short]:
            raise InputError(f"{cut[0]}: is cut short, which would shift every later part; only the last one may be")
        if sum(part.info.duration_s for part in parts) > MAX_HOURS * 3600:
            raise InputError(f"{parts[0].path}: its parts run for more than {MAX_HOURS} hours, which is the limit")
        try:
            return cls(tuple(parts), crop.in_shares(parts[0].info.width, parts[0].info.height) if crop else None)
        except InputError as error:
            raise InputError(f"{parts[0].path}: {error}") from error

    @property
    def size(self) -> tuple[int, int]:
        """Return the width and height of the first part on display, after the crop."""
        info, crop = self.parts[0].info, self.crop or WHOLE_PICTURE
        return max(1, round(info.width * crop.width)), max(1, round(info.height * crop.height))

    def even_size(self, max_height: int) -> tuple[int, int]:
        """Return the size in even numbers, as encoders need it, and shrunk to no more than this height."""
        shrink = min(1, max_height / self.size[1])
        width, height = (max(2, 2 * round(shrink * side / 2)) for side in self.size)
        return width, height

    @property
    def duration_s(self) -> float:
        return sum(part.info.duration_s for part in self.parts)

    @property
    def warnings(self) -> list[str]:
        gaps = [
            f"{part.path}: gap of {length_s:.1f} s at {time_s:.1f} s; the picture before it is held"
            for part in self.parts
            for time_s, length_s in part.info.gaps
        ]
        last = self.parts[-1]
        cut = f"{last.path}: cut short; only its first {last.info.duration_s:.1f} s are used"
        return [*gaps, cut] if last.info.cut_short else gaps

    def picture_times(self) -> np.ndarray:
        """Return when each picture is first shown, and last the recording's end. It decodes the whole."""
        times_s, start_s = [], 0.0
        for part in self.parts:
            in_part_s = picture_times(part.path)
            times_s.append(start_s + in_part_s[in_part_s < part.info.duration_s])
            start_s += part.info.duration_s
        return np.concatenate([*times_s, [start_s]])

    def leads_s(self) -> list[float]:
        return [lead_s(part.path) for part in self.parts]

    def pictures(self) -> Iterator[Picture]:
        """Yield every picture, with the times at which it comes and goes."""
        start_s = part_start_s = 0.0
        for part in self.parts:
            for until_s, frame in _frames_until(part, np.empty(0)):
                if (end_s := part_start_s + until_s) > start_s:
                    yield start_s, end_s, frame
                    start_s = end_s
            part_start_s += part.info.duration_s

    def sample(self, rate_hz: float, window: Window = WHOLE_RECORDING) -> Iterator[tuple[int, av.VideoFrame]]:
        """Yield each sample in the window, with the picture on display then. It seeks past what no sample needs."""
        return ((sample, frame) for _, sample, frame in self.sample_at_rates([rate_hz], window))

    def sample_at_rates(self, rates_hz: Sequence[float], window: Window) -> Iterator[tuple[float, int, av.VideoFrame]]:
        """Yield the rate, the sample and the picture of each sample at any of these rates, from one decoding."""
        samples = {rate_hz: window_samples(window, self.duration_s, rate_hz) for rate_hz in rates_hz}
        times_s = np.sort(np.concatenate([samples[rate_hz] / rate_hz for rate_hz in samples]))
        by_rate = (zip(repeat(rate_hz), map(int, samples[rate_hz])) for rate_hz in samples)
        wanted = heapq.merge(*by_rate, key=lambda each: each[1] / each[0])
        upcoming, part_start_s = next(wanted, None), 0.0
        for part in self.parts:
            part_end_s = part_start_s + part.info.duration_s
            if upcoming and upcoming[1] < first_sample_from(part_end_s, upcoming[0]):
                for until_s, frame in _frames_until(part, times_s - part_start_s):
                    while upcoming and upcoming[1] < first_sample_from(part_start_s + until_s, upcoming[0]):
                        yield *upcoming, frame
                        upcoming = next(wanted, None)
                    if not upcoming:
                        return
            part_start_s = part_end_s


class Scaler:
    """Turns pictures upright, crops and scales them to one size, as (height, width) or (height, width, 3) bytes."""

    def __init__(self, width: int, height: int, colours: Literal["gray", "rgb24"], crop: Crop | None = None) -> None:
        crop = crop or WHOLE_PICTURE
        # The whole picture is scaled so that the crop comes out at the wanted size.
        self._size = across, down = round(width / crop.width), round(height / crop.height)
        left, top = min(round(crop.x * across), across - width), min(round(crop.y * down), down - height)
        self._kept = np.s_[top : top + height, left : left + width]
        self._colours = colours
        # One reformatter for all pictures keeps FFmpeg from rebuilding its filters each time.
        self._reformatter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        quarter_turns = round(frame.rotation / 90)
        width, height = self._size[::-1] if quarter_turns % 2 else self._size
        scaled = self._reformatter.reformat(frame, width, height, self._colours, interpolation="AREA", threads=1)
        return np.ascontiguousarray(np.rot90(scaled.to_ndarray(), quarter_turns)[self._kept])


def _frames_until(part: Part, times_s: np.ndarray) -> Iterator[tuple[float, av.VideoFrame]]:
    """Yield pictures, each after the time from the part's start at which it goes.

    They are right at least at `times_s`.
    """
    frames = _frames_from(part, times_s)
    shown_from_s, shown = next(frames)
    for shown_from_s, frame in frames:
        yield min(shown_from_s, part.info.duration_s), shown
        if part.info.cut_short and shown_from_s >= part.info.duration_s:
            return
        shown = frame
    if part.info.last_picture_s - shown_from_s > MISSING_TAIL_S:
        raise InputError(f"{part.path}: damaged or cut short: no picture after {shown_from_s:.1f} s can be decoded")
    yield part.info.duration_s, shown


def _frames_from(part: Part, times_s: np.ndarray) -> Iterator[tuple[float, av.VideoFrame]]:
    """Yield pictures, each after the time at which it comes. Where a seek fails, all are decoded from the start."""
    reached_s = 0.0
    # A file that is cut short has lost its index, or has one that promises too much.
    for sparse in (False,) if part.info.cut_short else (True, False):
        with open_video(part.path) as (container, stream), suppress(SeekFailed):
            if stream.codec_context.width * stream.codec_context.height >= THREADED_PIXELS:
                stream.codec_context.thread_type = "AUTO"
            decoder = SparseDecoder(container, stream, times_s, part.info.mean_fps)
            tick_s, origin = float(stream.time_base or 0), None
            for stamp, frame in decoder if sparse else stamped_frames(container, stream):
                origin = stamp if origin is None else origin
                if (shown_from_s := (stamp - origin) * tick_s) >= reached_s:
                    yield (reached_s := shown_from_s), frame
            return
