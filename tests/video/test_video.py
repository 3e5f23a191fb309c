import json
import socket
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from builders import number_in, numbered_picture, numbered_video, timeline, transport_stream, write, write_video

from surgest import InputError
from surgest.core.grid import label_indices
from surgest.core.timeline import Span
from surgest.video.recording import Recording, Scaler


def pictures_in(folder):
    return [cv2.imread(str(path)) for path in sorted(folder.glob("*.png"))]


def sampled_numbers(paths, *arguments):
    scale = Scaler(128, 64, "gray")
    return {sample: number_in(scale(frame)) for sample, frame in Recording.open(paths).sample(*arguments)}


@pytest.mark.parametrize("fps", [25, Fraction(30000, 1001), 60, 2])
@pytest.mark.parametrize("suffix", ["mp4", "avi"])
def test_each_sample_takes_the_picture_on_display(tmp_path, fps, suffix):
    video = numbered_video(tmp_path / f"a.{suffix}", 4, fps)
    duration_s = round(4 * fps) / Fraction(fps)
    expected = {k: int(Fraction(k, 5) * fps) for k in range(25) if Fraction(k, 5) < duration_s}
    assert sampled_numbers([video], 5) == expected


def test_the_same_gestures_at_25_and_60_fps_get_the_same_labels(tmp_path):
    gestures = timeline((0, 0.9, "p"), (0.9, 1.7, "p"), (1.7, 2.4, "c"), (2.9, 4, "g"))
    labels = ["p", "c", "g"]
    expected = [0] * 9 + [1] * 3 + [-1] * 3 + [2] * 5
    for fps in (25, 60):
        shown = label_indices(gestures, labels, np.arange(4 * fps), fps)
        video = write_video(tmp_path / f"{fps}.mp4", [numbered_picture(index + 1) for index in shown], fps)
        seen = sampled_numbers([video], 5)
        assert label_indices(gestures, labels, np.array(list(seen)), 5).tolist() == expected
        assert [number - 1 for number in seen.values()] == expected


def test_parts_play_one_after_another_within_a_window(tmp_path):
    parts = [numbered_video(tmp_path / "1.mp4", 2, 25), numbered_video(tmp_path / "2.mkv", 2, 30, first=100)]
    numbers = sampled_numbers(parts, 5, (Span(0.2, 0.5), Span(1.8, 2.3)))
    assert numbers == {1: 5, 2: 10, 9: 45, 10: 100, 11: 106}


def test_a_rotated_video_is_turned_upright(tmp_path, surgest):
    video = numbered_video(tmp_path / "a.mp4", 1, first=1, rotation=90)
    assert surgest("frames", video, "--fps", 1, "--out", tmp_path / "out").status == 0
    (picture,) = pictures_in(tmp_path / "out")
    # A quarter turn against the clock takes the one bright bar from the left to the bottom.
    assert picture.shape[:2] == (128, 64)
    assert picture[-8].mean() > 200 > picture[8].mean()


@pytest.mark.parametrize("suffix", ["mp4", "avi", "mkv", "ts", "mpg", "wmv"])
def test_a_file_cut_short_is_an_error_and_leaves_no_pictures(tmp_path, surgest, suffix):
    noise = np.random.default_rng(0).integers(0, 255, (100, 64, 128, 3), dtype=np.uint8)
    video = write_video(
        tmp_path / f"a.{suffix}", list(noise), codec={"mpg": "mpeg2video", "wmv": "wmv2"}.get(suffix, "libx264")
    )
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2 + 101])
    done = surgest("frames", video, "--fps", 5, "--out", tmp_path / "out")
    assert (done.status, pictures_in(tmp_path / "out")) == (2, [])
    assert "cut short" in done.err


def test_a_playlist_opens_no_other_file(tmp_path):
    numbered_video(tmp_path / "a.mp4")
    with pytest.raises(InputError, match="not a video"):
        Recording.open([write(tmp_path / "list.mp4", "ffconcat version 1.0\nfile a.mp4\n")])


def test_pictures_of_two_runs_never_mix(tmp_path, surgest):
    video = numbered_video(tmp_path / "a.mp4", 1)
    assert surgest("frames", video, "--fps", 5, "--out", tmp_path / "out").status == 0
    assert surgest("frames", video, "--fps", 2, "--out", tmp_path / "out").status == 2
    assert len(pictures_in(tmp_path / "out")) == 5


def test_every_reference_video_gives_its_stated_result(shared, tmp_path, surgest):
    folder = shared / "inputs/videos"
    for index, (names, expected) in enumerate(json.loads((folder / "expected.json").read_text()).items()):
        done = surgest("frames", *(folder / name for name in names.split()), "--fps", 5, "--out", tmp_path / str(index))
        pictures = pictures_in(tmp_path / str(index))
        assert done.status == (2 if "error" in expected else 0), names
        assert expected.get("error", expected.get("warns", "")) in done.err, names
        if "frames" in expected:
            assert [number_in(picture) for picture in pictures] == expected["frames"], names
        if "size" in expected:
            assert list(pictures[0].shape[1::-1]) == expected["size"], names
        if "count" in expected:
            assert len(pictures) == expected["count"], names


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        ("mov", "libx264"),
        ("mkv", "libx264"),
        ("webm", "libvpx"),
        ("mpg", "mpeg2video"),
        ("ts", "libx264"),
        ("avi", "mpeg4"),
    ],
)
def test_every_container_gives_the_same_pictures_and_picture_times(tmp_path, suffix, codec):
    video = numbered_video(tmp_path / f"a.{suffix}", codec=codec)
    assert sampled_numbers([video], 5) == {k: 5 * k for k in range(20)}
    assert Recording.open([video]).picture_times() == pytest.approx(np.arange(101) / 25)


@pytest.mark.parametrize("crop", ["right", "0.5,0,0.5,1", "128,0,128,64"])
def test_a_crop_keeps_one_eye_in_parts_of_any_size(tmp_path, surgest, crop):
    def stereo(number):
        return np.hstack([numbered_picture(255), numbered_picture(number)])

    first = write_video(tmp_path / "1.mp4", [stereo(number) for number in range(5)], 5)
    second = write_video(tmp_path / "2.mp4", [cv2.resize(stereo(number), (512, 96)) for number in range(5, 10)], 5)
    assert surgest("frames", first, second, "--fps", 5, "--crop", crop, "--out", tmp_path / "out").status == 0
    pictures = pictures_in(tmp_path / "out")
    assert [(picture.shape[:2], number_in(picture)) for picture in pictures] == [((64, 128), k) for k in range(10)]


def test_a_crop_is_of_the_upright_picture_and_must_fit_in_it(tmp_path, surgest):
    video = numbered_video(tmp_path / "a.mp4", 1, first=1, rotation=90)
    assert surgest("frames", video, "--fps", 1, "--crop", "0,112,64,16", "--out", tmp_path / "out").status == 0
    assert pictures_in(tmp_path / "out")[0].min() > 180
    for crop, cause in [("0,0,128,64", "inside the picture of 64x128"), ("0.5,0,32,64", "not in both"), ("lft", "x,y")]:
        assert cause in surgest("frames", video, "--fps", 1, "--crop", crop, "--out", tmp_path / "other").err


@pytest.mark.parametrize("suffix", ["avi", "mkv"])
def test_a_file_cut_short_may_be_allowed_and_then_gives_its_start(tmp_path, surgest, suffix):
    rng = np.random.default_rng(0)
    video = write_video(
        tmp_path / f"a.{suffix}",
        [numbered_picture(n) + rng.integers(0, 25, (64, 128, 3), np.uint8) for n in range(200)],
    )
    whole = numbered_video(tmp_path / "whole.mp4")
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    assert "--allow-cut-short" in surgest("frames", video, "--fps", 5, "--out", tmp_path / "out").err
    done = surgest("frames", video, "--fps", 5, "--allow-cut-short", "--out", tmp_path / "out")
    numbers = [number_in(picture) for picture in pictures_in(tmp_path / "out")]
    assert 10 < len(numbers) < 30
    assert numbers == list(range(0, 5 * len(numbers), 5))
    assert "only its first" in done.err
    with pytest.raises(InputError, match="would shift every later part"):
        Recording.open([video, whole], allow_cut_short=True)
    assert Recording.open([whole], allow_cut_short=True) == Recording.open([whole])


def test_a_playlist_or_a_url_opens_no_connection(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{url}\n#EXT-X-ENDLIST\n"
        for path in (write(tmp_path / "a.m3u8", playlist), write(tmp_path / "a.mp4", playlist), Path(url)):
            with pytest.raises(InputError):
                Recording.open([path])
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_video_past_the_limits_is_refused(tmp_path):
    endless = write_video(tmp_path / "a.mkv", [numbered_picture(0)] * 3, 1, stamps=[0, 1, 100_000])
    with pytest.raises(InputError, match="runs for 28 hours, and the limit is 24"):
        Recording.open([endless])
    with av.open(str(tmp_path / "huge.mkv"), "w") as container:
        stream = container.add_stream("mjpeg", 1, width=9000, height=5000, pix_fmt="yuvj420p")
        container.mux(stream.encode(av.VideoFrame(9000, 5000, "yuvj420p")))
    with pytest.raises(InputError, match="9000x5000 are above the limit"):
        Recording.open([tmp_path / "huge.mkv"])


def test_a_video_whose_tags_are_not_utf8_opens(tmp_path):
    path = numbered_video(tmp_path / "a.mkv")
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"L\xe4vf").replace(b"Lavc", b"L\xe4vc"))
    assert len(list(Recording.open([path]).sample(5))) == 20


def test_what_is_lost_where_parts_were_split_between_key_pictures_is_held(tmp_path):
    cut = transport_stream(whole := tmp_path / "whole.ts", 150)[62]
    (first := tmp_path / "1.ts").write_bytes(whole.read_bytes()[:cut])
    (second := tmp_path / "2.ts").write_bytes(whole.read_bytes()[cut:])
    numbers = sampled_numbers([first, second], 1)
    assert [numbers[second] for second in (0, 1, 2, 4, 5)] == [0, 25, 50, 100, 125] and 55 < numbers[3] < 70
    assert "gap of 1." in Recording.open([first, second]).warnings[0]


def test_a_transport_stream_may_start_just_before_its_clock_wraps(tmp_path):
    transport_stream(video := tmp_path / "a.ts", 800, round(25 * (2**33 / 90_000 - 27)))
    assert sampled_numbers([video], 1) == {second: 25 * second % 256 for second in range(32)}
    assert sampled_numbers([video], 1, (Span(24, 25), Span(30, 31))) == {24: 600 % 256, 30: 750 % 256}


def test_dicom_is_named_with_a_way_to_get_its_video(tmp_path):
    (path := tmp_path / "a.dcm").write_bytes(bytes(128) + b"DICM" + numbered_video(tmp_path / "a.mp4", 1).read_bytes())
    with pytest.raises(InputError, match=r"is DICOM.*gdcmraw"):
        Recording.open([path])
