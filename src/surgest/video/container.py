"""Opening a video file, and its pictures in display order with their times."""

import heapq
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from surgest.core.errors import InputError
from surgest.core.limits import MAX_PIXELS

# Only self-contained formats: a playlist or a URL must not make FFmpeg open anything else.
OPEN_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,mpeg,mpegts,asf,flv,mxf,ogg,dv,h264,hevc,m4v,mpegvideo",
}
# PyAV 18 refuses a file whose tags are not UTF-8 unless it is told otherwise. PyAV 19 has no such option.
LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
# No codec puts more than 16 B-frames in a row, so no timestamp is further than this from its picture.
REORDER_DEPTH = 17
DICOM_PREAMBLE_BYTES = 128


def open_video(path: Path) -> AbstractContextManager[tuple[InputContainer, av.VideoStream]]:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    with suppress(OSError), path.open("rb") as file:
        if file.read(DICOM_PREAMBLE_BYTES + 4)[DICOM_PREAMBLE_BYTES:] == b"DICM":
            raise InputError(
                f"{path}: is DICOM, which wraps its video in a header that names the patient. Export the video from "
                "the archive as MP4, or take it out with GDCM: gdcmraw -i FILE.dcm -o FILE.mp4"
            )
    return opened(str(path.absolute()), path, OPEN_OPTIONS)


@contextmanager
def opened(
    address: str, path: Path | str, options: dict[str, str], kind: str | None = None
) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """Yield the container and its main video stream. FFmpeg's errors become an InputError that names `path`."""
    try:
        container = av.open(address, "r", format=kind, container_options=options, **LENIENT_TAGS)
    except av.FFmpegError as error:
        raise InputError(f"{path}: not a video, or cut short ({error.strerror})") from error
    with container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise InputError(f"{path}: holds no video that can be decoded")
        width, height = stream.codec_context.width, stream.codec_context.height
        if width * height > MAX_PIXELS:
            raise InputError(f"{path}: its pictures of {width}x{height} are above the limit of {MAX_PIXELS:,} pixels")
        # Pictures may grow later in the file.
        stream.codec_context.options = {"max_pixels": str(2 * MAX_PIXELS)}
        try:
            yield container, stream
        except av.FFmpegError as error:
            raise InputError(f"{path}: damaged or cut short ({error.strerror})") from error


def stamped_frames(container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[int, av.VideoFrame]]:
    """Yield every picture in display order, with its timestamp."""
    return in_display_order(container.decode(stream), stream)


def in_display_order(decoded: Iterator[av.VideoFrame], stream: av.VideoStream) -> Iterator[tuple[int, av.VideoFrame]]:
    """Yield each picture with its timestamp in the stream's time base.

    The decoder's order of pictures is always right, but AVI files shuffle the timestamps among neighbours.
    So pictures keep their order, and take the timestamps in ascending order.
    """
    may_shuffle = shuffles_stamps(stream)
    frames: deque[av.VideoFrame] = deque()
    stamps: list[int] = []
    latest, due = 0, None
    for frame in decoded:
        # MPEG program streams may stamp only some of their pictures.
        latest = frame.pts if frame.pts is not None else latest + (frame.duration or 1)
        frames.append(frame)
        heapq.heappush(stamps, latest)
        # Holding pictures back slows decoding by a third, and only B-frames need it.
        depth = REORDER_DEPTH if may_shuffle and stream.codec_context.has_b_frames else 0
        # Stamps are whole numbers, so none can still come between the last one and the next above it.
        while len(frames) > depth or (stamps and stamps[0] == due):
            due = stamps[0] + 1
            yield heapq.heappop(stamps), frames.popleft()
    yield from zip(sorted(stamps), frames, strict=True)


def shuffles_stamps(stream: av.VideoStream) -> bool:
    return stream.container.format.name in ("avi", "asf")
