"""A copy of a recording that any browser plays, on the same clock. It has pictures only: no sound and no metadata."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from surgest.core.grid import first_sample_from
from surgest.core.timeline import WHOLE_RECORDING, Span, Window, joined_spans, window_without
from surgest.storage.files import atomic_write
from surgest.video.container import open_video, stamped_frames
from surgest.video.crop import WHOLE_PICTURE, Crop
from surgest.video.recording import Recording, Scaler

SHARED_VIDEO = "video.mp4"
RATE_HZ = 30
MAX_HEIGHT = 720
# Scaling smears a region's pixels into their neighbours.
MARGIN_PIXELS = 2
PLAYABLE_PROFILES = ("Constrained Baseline", "Baseline", "Main", "High")


@dataclass(frozen=True)
class Blanks:
    times: Sequence[Span] = ()
    # Of the picture as it is displayed, before any crop.
    regions: Sequence[Crop] = ()


def plays_as_it_is(recording: Recording) -> bool:
    """Whether a browser shows it, with its first picture at time zero."""
    if len(recording.parts) > 1 or recording.crop or recording.parts[0].info.cut_short:
        return False
    with open_video(recording.parts[0].path) as (container, stream):
        origin, first = next(stamped_frames(container, stream))
        is_mp4 = container.format.name.startswith("mov") and stream.codec_context.name == "h264"
        usual = stream.profile in PLAYABLE_PROFILES and first.format.name == "yuv420p"
        sounds = {each.codec_context and each.codec_context.name for each in container.streams.audio}
        return is_mp4 and usual and origin == 0 and not container.start_time and sounds <= {"aac"}


def write_copy(
    recording: Recording,
    path: Path,
    blanks: Blanks | None = None,
    report: Callable[[float], None] = lambda _: None,
    blank_step: int = 1,
) -> None:
    """`report` is told the share that is done. In a long blank time, only each `blank_step`th picture is written."""
    blanks, info, crop = blanks or Blanks(), recording.parts[0].info, recording.crop or WHOLE_PICTURE
    shrink = min(1, MAX_HEIGHT / recording.size[1])
    width, height = (max(2, 2 * round(shrink * side / 2)) for side in recording.size)
    regions = [_pixels_of(each.in_shares(info.width, info.height, 0), crop, width, height) for each in blanks.regions]
    scale, total = Scaler(width, height, "rgb24", recording.crop), first_sample_from(recording.duration_s, RATE_HZ)
    # A picture that is held into a blank time may have been taken at its edge, so edges are widened by a sample.
    hidden = joined_spans(Span(start_s - 1 / RATE_HZ, end_s + 1 / RATE_HZ) for start_s, end_s in blanks.times)
    options = {"movflags": "faststart", "fflags": "+bitexact"}
    with (
        atomic_write(path) as partial,
        av.open(str(partial.absolute()), "w", "mp4", options=options) as container,
    ):
        stream = container.add_stream("libx264", RATE_HZ, {"preset": "superfast", "crf": "24", "g": str(RATE_HZ)})
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
        black = av.VideoFrame.from_ndarray(np.zeros((height, width, 3), np.uint8), "rgb24").reformat(format="yuv420p")
        for sample, frame in _unless_hidden(recording, hidden, blank_step):
            shown = black
            if frame is not None:
                picture = scale(frame).copy()
                for region in regions:
                    picture[region] = 0
                shown = av.VideoFrame.from_ndarray(picture, "rgb24")
            shown.pts, shown.time_base = sample, Fraction(1, RATE_HZ)
            container.mux(stream.encode(shown))
            report(sample / total)
        container.mux(stream.encode())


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


def _pixels_of(region: Crop, crop: Crop, width: int, height: int) -> tuple[slice, slice]:
    def along(start: float, length: float, crop_start: float, crop_length: float, pixels: int) -> slice:
        first, last = ((edge - crop_start) / crop_length * pixels for edge in (start, start + length))
        return slice(max(0, math.floor(first) - MARGIN_PIXELS), max(0, math.ceil(last) + MARGIN_PIXELS))

    rows = along(region.y, region.height, crop.y, crop.height, height)
    return rows, along(region.x, region.width, crop.x, crop.width, width)
