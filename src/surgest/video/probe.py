"""What a video file holds, from its packets and its first picture. Headers are checked, not trusted."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from surgest.core.errors import InputError
from surgest.core.limits import MAX_HOURS
from surgest.core.settings import Settings
from surgest.video.container import REORDER_DEPTH, open_video, shuffles_stamps, stamped_frames

# Raise it when a file comes to be described otherwise, or its pictures get other times. Caches are keyed by it.
PROBE_VERSION = 1
# A file whose content ends this much before its header says is cut short.
MISSING_TAIL_S = 0.5
# A picture shown this much longer than is usual, and several times as long, is a gap in the recording.
GAP_S = 0.5
GAP_FACTOR = 3
# Most files' sound starts a few hundredths of a second early.
MIN_LEAD_S = 0.1
TRANSPORT_PACKET_BYTES = (188, 192, 204)
PACK = b"\x00\x00\x01\xba"
ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
SEEN_BYTES = 2**18


class VideoInfo(Settings):
    duration_s: float
    last_picture_s: float
    mean_fps: float
    variable_rate: bool
    # Display size: after pixel aspect and rotation.
    width: int
    height: int
    # (time_s, length_s) of each stretch with no new picture.
    gaps: tuple[tuple[float, float], ...]
    # The hash of the coded pictures, which is the same for a copy in another container or with other metadata.
    footage_hash: str
    # If so, the times above are of the part that can be decoded.
    cut_short: bool = False


@dataclass
class _Packets:
    stamps: list[int]
    # How long the latest picture is shown, in the stream's time base; 0 if the file does not say.
    last_length: int = 0
    # Where the longest stream of any kind ends, on the file's own clock.
    file_end_s: float = 0.0
    ends_mid_picture: bool = False
    footage_hash: str = ""


class CutShort(InputError):
    """A file whose start can still be used, if the user allows it."""


def probe(path: Path, allow_cut_short: bool = False) -> VideoInfo:
    """Describe a video, or raise an InputError if it is unreadable, cut short or has no usable clock."""
    with open_video(path) as (container, stream):
        packets = _read_packets(path, container, stream)
        promised_end_s = _promised_end_s(container, stream)
    cause = "it ends in the middle of a picture" if packets.ends_mid_picture else None
    if promised_end_s - packets.file_end_s > MISSING_TAIL_S:
        cause = f"its header promises {promised_end_s:.1f} s, but it ends at {packets.file_end_s:.1f} s"
    if cause and not allow_cut_short:
        raise CutShort(f"{path}: cut short: {cause}")
    with open_video(path) as (container, stream):
        origin, first = next(stamped_frames(container, stream), (0, None))
        if first is None:
            raise InputError(f"{path}: no picture in it can be decoded")
        tick_s = float(stream.time_base or 0)
        width, height = display_size(first, stream.sample_aspect_ratio)

    stamps = np.unique(packets.stamps)
    times_s = (stamps[stamps >= origin] - origin) * tick_s
    end_s = None
    if allow_cut_short and len(times_s):
        decoded_s = picture_times(path)
        if cause or times_s[-1] - decoded_s[-1] > MISSING_TAIL_S:
            # The last picture may be half there.
            times_s, end_s = decoded_s[:-1], float(decoded_s[-1])
    if len(times_s) < 2:
        raise InputError(f"{path}: holds a single picture, not a video")
    shown_s = np.diff(times_s)
    usual_s = float(np.median(shown_s))
    duration_s = end_s or float(times_s[-1]) + (packets.last_length * tick_s or usual_s)
    if duration_s > MAX_HOURS * 3600:
        raise InputError(f"{path}: its clock runs for {duration_s / 3600:.0f} hours, and the limit is {MAX_HOURS}")
    is_gap = (shown_s - usual_s >= GAP_S) & (shown_s > GAP_FACTOR * usual_s)
    return VideoInfo(
        duration_s=duration_s,
        last_picture_s=times_s[-1],
        mean_fps=len(times_s) / duration_s,
        variable_rate=bool(np.mean(np.abs(shown_s - usual_s) > 0.2 * usual_s) > 0.05),
        width=width,
        height=height,
        gaps=tuple(zip(times_s[:-1][is_gap] + usual_s, shown_s[is_gap] - usual_s, strict=True)),
        footage_hash=packets.footage_hash,
        cut_short=end_s is not None,
    )


def picture_times(path: Path) -> np.ndarray:
    """Return when each picture is first shown, as far as they decode. Some packets hold none, or have no stamp."""
    stamps = []
    with open_video(path) as (container, stream), suppress(av.FFmpegError):
        tick_s = float(stream.time_base or 0)
        for stamp, _ in stamped_frames(container, stream):
            stamps.append(stamp)
    return (np.array(stamps) - stamps[0]) * tick_s


def lead_s(path: Path) -> float:
    """Return how long after the start of its file the first picture comes, as after a trim without re-encoding."""
    with open_video(path) as (container, stream):
        stamp, _ = next(stamped_frames(container, stream), (0, None))
        late_s = stamp * float(stream.time_base or 0) - (container.start_time or 0) / av.time_base
        # AVI files stamp a picture when it leaves the decoder, and players do not wait for that.
        return round(late_s, 3) if late_s >= MIN_LEAD_S and not shuffles_stamps(stream) else 0.0


def lost_between_s(earlier: Path, earlier_s: float, later: Path) -> float:
    """Return how much of a recording is lost where it was split into these files between two key pictures.

    The later file's pictures up to its first key picture cannot be decoded. The earlier one lasts for `earlier_s`.
    """
    stored_s, shown_s = _first_times_s(later)
    if shown_s <= stored_s:
        return 0.0
    end_s = _first_times_s(earlier)[1] + earlier_s
    # Where the clock runs on, it also counts the pictures that were stored out of order, or cut in two.
    return round(max(0.0, shown_s - (end_s if abs(stored_s - end_s) < GAP_S else stored_s)), 6)


def held_for(info: VideoInfo, length_s: float) -> VideoInfo:
    """Return the description of a part whose last picture is held for so much longer."""
    gaps = (*info.gaps, (info.duration_s, length_s)) if length_s >= GAP_S else info.gaps
    return info.model_copy(update={"duration_s": info.duration_s + length_s, "gaps": gaps})


def _first_times_s(path: Path) -> tuple[float, float]:
    """Return the times, on the file's own clock, of the first picture that it stores and of the first that decodes."""
    with open_video(path) as (container, stream):
        shown, tick_s = next(stamped_frames(container, stream), (0, None))[0], float(stream.time_base or 0)
    with open_video(path) as (container, stream):
        packets = islice((each for each in container.demux(stream) if not each.is_discard), REORDER_DEPTH)
        stamps = [] if shuffles_stamps(stream) else [each.pts for each in packets if each.pts is not None]
    return min(stamps, default=shown) * tick_s, shown * tick_s


def _read_packets(path: Path, container: InputContainer, stream: av.VideoStream) -> _Packets:
    packets = _Packets([])
    latest_stamp: int | None = None
    decode_stamp: int | None = None
    footage, ticks_s = hashlib.sha256(), {each.index: float(each.time_base or 0) for each in container.streams}
    for packet in container.demux():
        stamp = packet.pts if packet.pts is not None else packet.dts
        if not packet.size or stamp is None or not (tick_s := ticks_s.get(packet.stream_index)):
            continue
        end_s = (stamp + (packet.duration or 0)) * tick_s
        packets.file_end_s = max(packets.file_end_s, end_s)
        if packet.stream_index != stream.index or packet.is_discard:
            continue
        if packet.dts is not None:
            if decode_stamp is not None and (decode_stamp - packet.dts) * tick_s > GAP_S:
                raise InputError(
                    f"{path}: its clock runs backwards, as when recordings are joined byte by byte; "
                    "give the original files as parts"
                )
            decode_stamp = packet.dts
        packets.stamps.append(stamp)
        packets.ends_mid_picture = packet.is_corrupt
        footage.update(packet)
        if latest_stamp is None or stamp > latest_stamp:
            latest_stamp, packets.last_length = stamp, packet.duration or 0
    if not packets.stamps:
        raise InputError(f"{path}: has no timestamps; put it in a container such as MP4, at its true frame rate")
    packets.ends_mid_picture |= _ends_early(path, container.format.name)
    packets.footage_hash = footage.hexdigest()
    return packets


def _promised_end_s(container: InputContainer, stream: av.VideoStream) -> float:
    if container.format.name == "avi":
        # FFmpeg shrinks a short AVI file's duration to fit; only the count of frame slots is the header's own.
        return stream.frames * float(stream.time_base or 0)
    # An MPEG stream that starts just before its clock wraps is given times below zero.
    start = min(0, container.start_time or 0) if container.format.name in ("mpeg", "mpegts") else 0
    return (start + (container.duration or 0)) / av.time_base


def display_size(frame: av.VideoFrame, pixel_aspect: Fraction | None) -> tuple[int, int]:
    # No camera's pixels are further from square; a header that says so is wrong.
    aspect = pixel_aspect if pixel_aspect and 1 / 4 <= pixel_aspect <= 4 else 1
    width, height = round(frame.width * aspect), frame.height
    return (height, width) if round(frame.rotation / 90) % 2 else (width, height)


def _ends_early(path: Path, container_format: str) -> bool:
    """Return whether a stream that states no duration was cut.

    FFmpeg reads such a file to its end, and says nothing.
    """
    size = path.stat().st_size
    with path.open("rb") as file:
        if container_format == "asf":
            _, guid, properties = file.read(SEEN_BYTES).partition(ASF_FILE_PROPERTIES)
            # The file's size comes after the object's own size and the file's id.
            return bool(guid) and size < int.from_bytes(properties[24:32], "little")
        if container_format == "mpeg":
            file.seek(max(0, size - SEEN_BYTES))
            return _last_pack_is_cut(file.read())
    return container_format == "mpegts" and all(size % each for each in TRANSPORT_PACKET_BYTES)


def _last_pack_is_cut(tail: bytes) -> bool:
    if (place := tail.rfind(PACK)) < 0:
        return False
    if len(header := tail[place : place + 14]) < 14:
        return True
    # MPEG-2's pack header is longer than MPEG-1's, and may be stuffed.
    place += 14 + (header[13] & 7) if header[4] >> 6 == 1 else 12
    while tail.startswith(PACK[:3], place) and place + 6 <= len(tail):
        place += 6 + int.from_bytes(tail[place + 4 : place + 6])
    return place > len(tail)
