"""Times as a player shows them: through a playlist, from a date, or from the start of a file whose picture is late."""

import json
import logging

import av
import numpy as np
import pytest
from annotation_files import boris_project, observation
from builders import numbered_picture, numbered_video, triples, write
from case_tables import load

from surgest import InputError, Taxonomy, convert_annotation, read_timelines

HEADER = (
    "Observation id,Source,Media duration (s),Behavior,Modifier #1,Modifier #2,Behavior type,Time,Media file name\n"
)
# The spread starts in one video and ends in the next.
PLAYED = [(1, 2, "p", "a"), (3.5, 5, "s", "a"), (6, 7, "c", "b"), (11, 12, "h", "c")]


def table(played=PLAYED, source="player #1:D:/a.mp4;D:/b.mp4;D:/c.mp4|player #2:x.mp4", lengths="4.000;6.000;3.000|9"):
    rows = (
        f"day,{source},{lengths},{label},,,{status},{time},{video}.mp4\n"
        for start, end, label, video in played
        for status, time in (("START", start), ("STOP", end))
    )
    return HEADER + "".join(rows)


def project():
    events = [
        (time, "", "peel" if label in "pc" else "cut") for start, end, label, _ in PLAYED for time in (start, end)
    ]
    files = {"D:\\a.mp4": 4, "D:\\b.mp4": 6, "D:\\c.mp4": 3}
    return boris_project(day=observation(events) | {"file": {"1": list(files)}, "media_info": {"length": files}})


def read(path, **options):
    (timeline,) = read_timelines(path, **options).values()
    return triples(timeline)


@pytest.fixture(autouse=True)
def notes(caplog):
    caplog.set_level(logging.WARNING)
    return caplog


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for first, (name, seconds) in enumerate({"a": 4, "b": 6, "c": 3}.items()):
        numbered_video(folder / f"{name}.mp4", seconds, first=first)
    return folder


@pytest.mark.parametrize("text", [table(), project()])
@pytest.mark.parametrize(
    ("parts", "spans"),
    [
        ("a", [(1, 2), (3.5, 4)]),
        ("b", [(0, 1), (2, 3)]),
        ("c", [(1, 2)]),
        ("bc", [(0, 1), (2, 3), (7, 8)]),
        ("ac", [(1, 2), (3.5, 4), (5, 6)]),
        ("abc", [(1, 2), (3.5, 5), (6, 7), (11, 12)]),
    ],
)
def test_a_playlist_is_cut_to_the_videos_that_are_asked_for(tmp_path, videos, text, parts, spans):
    path = write(tmp_path / "day.txt", text)
    for options in (
        {"video": [videos / f"{each}.mp4" for each in parts]},
        {"track": [f"{each}.mp4" for each in parts]},
    ):
        assert [each[:2] for each in read(path, **options)] == spans


def test_each_case_of_a_playlist_gets_its_own_gestures(videos):
    write(videos / "day.csv", table(PLAYED[:1] + PLAYED[3:]))
    cases = "case_id,site,surgeon,video,annotation\none,n,A,a.mp4,day.csv\ntwo,n,A,b.mp4|c.mp4,day.csv\n"
    found = {case_id: triples(each) for case_id, each in load(videos, cases).timelines.items()}
    assert found == {"one": [(1, 2, "p")], "two": [(7, 8, "h")]}


def test_a_playlist_whose_lengths_or_order_do_not_fit_is_refused(tmp_path, videos):
    with pytest.raises(InputError, match=r"count from the start of a\.mp4"):
        read(write(tmp_path / "old.csv", table(source="", lengths="")), video=[videos / "b.mp4"])
    with pytest.raises(InputError, match="in that order"):
        read(write(tmp_path / "new.csv", table()), video=[videos / "b.mp4", videos / "a.mp4"])


def test_another_videos_observation_is_refused_even_beside_an_empty_one(videos):
    text = boris_project(one=observation([(1, "", "peel"), (2, "", "peel")]), two=observation([], video="b.mp4"))
    write(videos / "all.boris", text)
    with pytest.raises(InputError, match="but the case's video has another name"):
        load(videos, "case_id,site,surgeon,video,annotation\nthree,n,A,c.mp4,all.boris\n")


def test_a_creation_date_is_taken_off_or_named(tmp_path):
    date = 1_750_000_000
    dated = observation([(date + 1.25, "", "cut"), (date + 3, "", "cut")]) | {"media_creation_date_as_offset": True}
    dated["media_info"] = {"media_creation_time": {"D:\\films\\a.mp4": date}}
    assert read(write(tmp_path / "a.boris", boris_project(one=dated))) == [(1.25, 3, "cut")]
    with pytest.raises(InputError, match="creation date") as raised:
        read(write(tmp_path / "a.csv", table([(date + 1, date + 2, "p", "a")], "player #1:a.mp4", "4")))
    assert "--unit" not in str(raised.value)


def test_modifiers_are_kept_where_asked_for_or_known_and_else_noted(tmp_path, notes):
    rows = [("cut", "cold,fast", 1), ("cut", "energy,None", 3), ("peel", "None,None", 5)]
    text = "".join(
        f"day,,,{label},{sets},{status},{time + step},a.mp4\n"
        for label, sets, time in rows
        for step, status in enumerate(("START", "STOP"))
    )
    path = write(tmp_path / "a.csv", HEADER + text)

    def labels(**options):
        return [label for *_, label in read(path, **options)]

    assert labels(track="modifiers") == ["cut (cold, fast)", "cut (energy)", "peel"]
    assert labels(track="Modifier #1", taxonomy=Taxonomy.named("dissection")) == ["c", "e", "p"]
    assert not notes.text
    assert labels() == ["cut", "cut", "peel"]
    assert "'cut (energy)' are dropped" in notes.text


@pytest.fixture(params=[".mp4", ".mov"])
def late_video(tmp_path, request):
    """Return a video whose sound starts at 0, and whose five seconds of pictures start at 2 s."""
    with av.open(str(path := tmp_path / f"late{request.param}"), "w") as container:
        pictures, sound = container.add_stream("libx264", 25), container.add_stream("aac", 8000, layout="mono")
        pictures.height, pictures.width = numbered_picture(0).shape[:2]
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 56_000), np.float32), "fltp", "mono")
        silence.sample_rate, silence.pts = 8000, 1024
        packets = [*sound.encode(silence), *sound.encode()]
        for number in range(125):
            (frame := av.VideoFrame.from_ndarray(numbered_picture(number))).pts = 50 + number
            packets += pictures.encode(frame)
        container.mux([*packets, *pictures.encode()])
    return path


def test_a_players_times_count_from_the_start_of_the_file_and_go_back_so(tmp_path, late_video, notes):
    events = [(1, "", "peel"), (3, "", "peel"), (4, "", "cut"), (7, "", "cut")]
    path = write(tmp_path / "a.boris", boris_project(one=observation(events, video=late_video.name)))
    assert read(path, video=[late_video]) == [(0, 1, "peel"), (2, 5, "cut")]

    ours = write(tmp_path / "a.csv", "start_s,end_s,label\n0,1,peel\n2,5,cut\n")
    notes.clear()
    assert read(ours, video=[late_video]) == [(0, 1, "peel"), (2, 5, "cut")]
    assert "comes 2.00 s into that file" in notes.text
    played = json.loads(convert_annotation(ours, "boris", video=[late_video]))["observations"]["late"]["events"]
    assert [event[0] for event in played] == [2, 3, 4, 7]
    for to in ("elan", "webvtt", "label-studio"):
        there = write(tmp_path / "there", convert_annotation(ours, to, video=[late_video], to_fps=25))
        assert read(there, video=[late_video], fps=25) == [(0, 1, "peel"), (2, 5, "cut")]
