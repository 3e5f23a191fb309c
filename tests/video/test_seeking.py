"""Seeking and skipping must give the very pictures that decoding from the start gives, and must spare work."""

import json
from fractions import Fraction

import av
import numpy as np
import pytest

from surgest.core.timeline import Span
from surgest.video import recording as recordings
from surgest.video import seeking
from surgest.video.container import open_video, stamped_frames
from surgest.video.recording import Recording

CLOSED = {"x264-params": "bframes=3:b-adapt=0:scenecut=0:keyint=30"}
OPEN = {"x264-params": "bframes=3:b-adapt=0:scenecut=0:keyint=30:open-gop=1"}
MPEG = {"bf": "2", "g": "15"}
SEEKABLE = {
    "closed.mp4": ("libx264", CLOSED),
    "open.mp4": ("libx264", OPEN),
    "uneven.mp4": ("libx264", CLOSED),
    "open.mkv": ("libx264", OPEN),
    "open.ts": ("libx264", OPEN),
    "closed.flv": ("libx264", CLOSED),
    "hevc.mov": ("libx265", {"x265-params": "keyint=30:log-level=none:pools=none", "preset": "ultrafast"}),
    "vp8.webm": ("libvpx", {"g": "30", "deadline": "realtime"}),
    "plain.avi": ("mpeg4", {"g": "12"}),
    "bframes.avi": ("mpeg4", MPEG),
    "closed.avi": ("libx264", CLOSED),
    "open.avi": ("libx264", OPEN),
    "mpeg2.ts": ("mpeg2video", MPEG),
    "mpeg2.mxf": ("mpeg2video", MPEG),
    "wmv2.wmv": ("wmv2", {"g": "30"}),
}
UNSEEKABLE = {
    "program.mpg": ("mpeg2video", MPEG),
    "refresh.mp4": ("libx264", {"x264-params": "intra-refresh=1:keyint=30:bframes=0:scenecut=0"}),
}


def drifting_video(path, codec, options, pictures=500):
    rng = np.random.default_rng(0)
    scene = rng.integers(256, size=(12, 160, 3), dtype=np.uint8).repeat(4, 0).repeat(4, 1)
    stamps = np.cumsum(rng.choice([1, 1, 2, 5], pictures)) if path.stem == "uneven" else range(pictures)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, options, width=64, height=48, pix_fmt="yuv420p")
        for number, stamp in enumerate(stamps):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(scene[:, number : number + 64]))
            frame.pts, frame.time_base = int(stamp), Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def from_the_start(path, times_s):
    with open_video(path) as (container, stream):
        stamps, frames = zip(*stamped_frames(container, stream), strict=True)
        shown_s = (np.array(stamps) - stamps[0]) * float(stream.time_base)
    return [frames[row].to_ndarray().tobytes() for row in np.searchsorted(shown_s, times_s + 1e-6, "right") - 1]


def check_windows(path, rounds):
    recording, rng = Recording.open([path]), np.random.default_rng(1)
    expected = from_the_start(path, np.arange(0, recording.duration_s, 0.02))
    for rate_hz in np.resize([25, 5, 0.5, 50], rounds):
        edges_s = np.sort(rng.uniform(0, 1.05 * recording.duration_s, (3, 2)), axis=None).reshape(3, 2)
        for sample, frame in recording.sample(rate_hz, tuple(Span(*each) for each in edges_s)):
            assert frame.to_ndarray().tobytes() == expected[round(50 * sample / rate_hz)], (path.name, sample, rate_hz)


@pytest.fixture
def decoded(monkeypatch):
    """Record the pictures that come out of the decoder. Jumps need not be long, so that short clips are seeked too."""
    monkeypatch.setattr(seeking, "MIN_BLIND_JUMP_S", 0.2)
    monkeypatch.setattr(seeking, "MIN_SPARED_PICTURES", 2)
    count, original = [], seeking.SparseDecoder._decoded
    monkeypatch.setattr(
        seeking.SparseDecoder, "_decoded", lambda self: (count.append(1) or each for each in original(self))
    )
    monkeypatch.setattr(
        recordings, "stamped_frames", lambda *given: (count.append(1) or each for each in stamped_frames(*given))
    )
    return count


@pytest.mark.parametrize("name", [*SEEKABLE, *UNSEEKABLE])
def test_a_late_window_has_the_pictures_of_decoding_from_the_start_at_less_cost(tmp_path, decoded, name):
    path = drifting_video(tmp_path / name, *(SEEKABLE | UNSEEKABLE)[name])
    recording = Recording.open([path])
    assert len(list(recording.sample(5, (Span(recording.duration_s - 2, recording.duration_s - 1),)))) == 5
    assert (len(decoded) < 200) == (name in SEEKABLE)
    check_windows(path, 12)


def test_every_reference_video_has_the_same_pictures_after_a_seek(shared, decoded):
    folder = shared / "inputs/videos"
    expected = json.loads((folder / "expected.json").read_text())
    for name in (name for names, result in expected.items() if "error" not in result for name in names.split()):
        check_windows(folder / name, 8)


def test_pictures_that_nothing_needs_are_not_decoded_in_any_part_or_thread(tmp_path, monkeypatch, decoded):
    monkeypatch.setattr(recordings, "THREADED_PIXELS", 0)
    path = drifting_video(tmp_path / "a.mp4", "libx264", CLOSED, 200)
    found = [frame.to_ndarray().tobytes() for _, frame in Recording.open([path, path]).sample(5)]
    assert len(decoded) < 300
    assert found == 2 * from_the_start(path, np.arange(40) / 5)
