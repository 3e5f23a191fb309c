"""Which files a browser plays as they are, and pseudonyms."""

import pytest
from builders import number_in, numbered_picture, numbered_video, write, write_video

from surgest import InputError
from surgest.rendering.deidentified import deidentified_csv
from surgest.storage.pseudonyms import Pseudonyms
from surgest.video.deidentification.files import write_pictures
from surgest.video.recording import Recording, Scaler
from surgest.video.segments import plays_as_it_is


@pytest.fixture
def pseudonyms(tmp_path):
    return Pseudonyms(write(tmp_path / "key", "0123456789abcdef" * 2 + "\r\n"), tmp_path / "out")


def test_a_shared_copy_of_parts_that_start_late_keeps_the_recordings_clock(tmp_path):
    late = write_video(tmp_path / "a.ts", [numbered_picture(n) for n in range(50)], stamps=range(100, 150))
    recording = Recording.open([late, numbered_video(tmp_path / "b.avi", 2, fps=10, first=100, codec="mpeg4")])
    assert not plays_as_it_is(Recording.open([late]))
    scale = Scaler(*recording.size, "rgb24")
    pictures = ((start_s, end_s, scale(frame)) for start_s, end_s, frame in recording.pictures())
    write_pictures(tmp_path / "copy.mp4", recording.size, 25, pictures)
    copy = Recording.open([tmp_path / "copy.mp4"])
    shown = {sample: number_in(frame.to_ndarray(format="gray")) for sample, frame in copy.sample(10)}
    assert [shown[sample] for sample in (0, 10, 19, 20, 35)] == [0, 25, 47, 100, 115]
    assert plays_as_it_is(copy)


def test_pseudonyms_follow_the_key_and_the_key_stays_private(tmp_path, monkeypatch, pseudonyms):
    # From `printf 'case\nop 7' | openssl dgst -sha256 -hmac KEY -binary | base32`.
    assert pseudonyms.of("case", "Op 7") == "case-aeguate3"
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    first, again = (Pseudonyms(None, tmp_path / "out").of("case", "op 7") for _ in range(2))
    assert first == again != pseudonyms.of("case", "op 7")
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
