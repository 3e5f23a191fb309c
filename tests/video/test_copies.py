"""Proxies and pseudonyms."""

import av
import numpy as np
import pytest
from builders import number_in, numbered_picture, numbered_video, write, write_video

from surgest import InputError
from surgest.core.timeline import Span
from surgest.rendering.deidentified import deidentified_csv
from surgest.storage.pseudonyms import Pseudonyms
from surgest.video.deidentification.files import write_copy
from surgest.video.recording import Recording
from surgest.video.segments import plays_as_it_is


def pictures_of(path):
    with av.open(str(path)) as container:
        return {round(frame.time, 3): frame.to_ndarray(format="gray") for frame in container.decode()}


@pytest.fixture
def pseudonyms(tmp_path):
    return Pseudonyms(write(tmp_path / "key", "0123456789abcdef" * 2 + "\r\n"), tmp_path / "out")


def test_a_proxy_of_parts_that_start_late_keeps_the_recordings_clock(tmp_path):
    late = write_video(tmp_path / "a.ts", [numbered_picture(n) for n in range(50)], stamps=range(100, 150))
    recording = Recording.open([late, numbered_video(tmp_path / "b.avi", 2, fps=10, first=100, codec="mpeg4")])
    assert not plays_as_it_is(Recording.open([late]))
    write_copy(recording, tmp_path / "proxy.mp4")
    shown = pictures_of(tmp_path / "proxy.mp4")
    assert [number_in(shown[time_s]) for time_s in (0, 1, 1.9, 2, 3.5)] == [0, 25, 47, 100, 115]
    assert plays_as_it_is(Recording.open([tmp_path / "proxy.mp4"]))


def test_a_proxy_is_black_for_as_long_as_a_picture_of_a_blank_time_is_held(tmp_path):
    video = write_video(tmp_path / "a.mp4", [np.full((100, 200, 3), 200, np.uint8)] * 6, 2)
    write_copy(Recording.open([video]), tmp_path / "proxy.mp4", [Span(1.2, 1.7)])
    shown = pictures_of(tmp_path / "proxy.mp4")
    assert [shown[time_s].max() < 20 for time_s in (1.1, 1.2, 1.9, 2)] == [False, True, True, False]


def test_pseudonyms_follow_the_key_and_the_key_stays_private(tmp_path, monkeypatch, pseudonyms):
    # From `printf 'case\nop 7' | openssl dgst -sha256 -hmac KEY -binary | base32`.
    assert pseudonyms.of("case", "Op 7") == "case-aeguate3"
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    own, again = (Pseudonyms(None, tmp_path / "out").of("case", "op 7") for _ in range(2))
    assert own == again != pseudonyms.of("case", "op 7")
    assert (tmp_path / "surgest/pseudonyms.key").stat().st_mode & 0o077 == 0
    for key, cause in (
        ("typo", "cannot be read"),
        ("out/key", "would be shared"),
        (write(tmp_path / "k", "1234"), "32"),
    ):
        with pytest.raises(InputError, match=cause):
            Pseudonyms(tmp_path / key, tmp_path / "out")


def test_names_that_look_like_figures_change_and_figures_do_not(pseudonyms):
    table = "case_id,site,auc,kind,name\n1,'=1,1,sites,'=1\n007,,0.50,outcomes,1\n"
    case, site = (lambda name: pseudonyms.of("case", name)), pseudonyms.of("site", "=1")
    expected = sorted([f"{case('1')},{site},1,sites,{site}", f"{case('007')},,0.50,outcomes,1"])
    assert deidentified_csv(table, pseudonyms).splitlines()[1:] == expected
