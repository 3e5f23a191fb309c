import json
from fractions import Fraction

import cv2
import numpy as np
import pytest
from builders import number_in, numbered_picture, numbered_video, timeline, write, write_video

from surgest import InputError
from surgest.grid import label_indices
from surgest.timeline import Span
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


@pytest.mark.parametrize("suffix", ["mp4", "avi", "mkv"])
def test_a_file_cut_short_is_an_error_and_leaves_no_pictures(tmp_path, surgest, suffix):
    noise = np.random.default_rng(0).integers(0, 255, (100, 64, 128, 3), dtype=np.uint8)
    video = write_video(tmp_path / f"a.{suffix}", list(noise))
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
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
