import datetime
import io
import json

import numpy as np
import pandas as pd
import pytest
from annotation_files import (
    BY_FRAME,
    EXPECTED,
    LOOK_ALIKES,
    aligned,
    boris_project,
    elan,
    label_studio_task,
    observation,
    referring,
    workbook,
)
from builders import numbered_picture, triples, write, write_video

from surgest import InputError, Taxonomy, read_timelines


def gestures(path, taxonomy=None, **options):
    (timeline,) = read_timelines(path, taxonomy, **options).values()
    return triples(timeline)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", [*LOOK_ALIKES, *BY_FRAME])
def test_each_format_is_known_by_its_content(tmp_path, name, encoding):
    text, options, expected = BY_FRAME.get(name) or (*LOOK_ALIKES[name], EXPECTED)
    (tmp_path / "file").write_text(text, encoding, newline="\n" if encoding == "utf-8" else "\r\n")
    assert gestures(tmp_path / "file", **options) == expected


@pytest.mark.parametrize(
    ("arguments", "count", "first", "last"),
    [
        ("boris_events_v7.csv --track subject1", 3, (3.3, 7.75), (18.35, 24.475)),
        ("boris_events_v8.csv", 6, (5.355, 9.626), (21.838, 22.422)),
        ("boris_aggregated_v7.tsv --track subject2", 2, (286.215, 292.065), (317.39, 320.365)),
        ("project.boris --track observation_#1", 4, (3.3, 7.75), (38.425, 46.1)),
        ("elan_unaligned.eaf --track W-RGph", 59, (0, 0.44), (33.36, 33.84)),
        ("elan_time_origin.eaf", 1, (1.5, 2.5), (1.5, 2.5)),
        ("label_studio_task.json --fps 24", 13, (0, 35 / 24), (29.958, 32.208)),
        ("cholec80_1fps.txt --fps 25", 7, (0, 44), (694, 740)),
        ("label_per_line.txt --fps 15", 4, (0, 0.6), (31.6, 36.267)),
    ],
)
def test_every_reference_file_gives_its_stated_result_and_needs_its_option(
    shared, surgest, arguments, count, first, last
):
    name, *options = arguments.split()
    path = shared / "inputs/annotations" / name
    table = pd.read_csv(io.StringIO(surgest("convert", path, *(each.replace("_", " ") for each in options)).out))
    assert (list(table), len(table)) == (["start_s", "end_s", "label"], count)
    assert table.iloc[[0, -1], :2].to_numpy() == pytest.approx(np.array([first, last]), abs=6e-4)
    # The two subjects of that file never overlap.
    if options and name != "boris_events_v7.csv":
        done = surgest("convert", path)
        assert (done.status, done.out) == (2, "")
        assert options[0] in done.err


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    rows = [
        ["Our gestures"],
        [],
        ["Case", "Start", "End", "Gesture"],
        [(7, "000"), 0.4, "0:02", "peel", None, "a note in the margin"],
        [(7, "000"), (datetime.time(0, 0, 2), "h:mm:ss"), (datetime.time(0, 0, 3, 200000), "mm:ss.0"), "peel"],
        # What Excel makes of 1:02 and of 25:30.
        [(7, "000"), (datetime.time(1, 2), "h:mm"), (datetime.timedelta(hours=25, minutes=30), "[h]:mm:ss"), 3],
    ]
    found = read_timelines(workbook(tmp_path / "a.xlsx", notes=[["nothing here"]], gestures=rows))
    assert {case: triples(each) for case, each in found.items()} == {"007": [*EXPECTED[:2], (62, 1530, "3")]}


def test_elan_shares_out_time_that_it_does_not_store(tmp_path):
    tiers = {
        "whole": [aligned("w", 0, 3, "step")],
        "unaligned": [aligned("b", 1, 2, "b"), aligned("a", 0, 1, "a"), aligned("c", 2, 3, "c")],
        "divided": [referring("y", "w", "y", previous="x"), referring("x", "w", "x")],
        "of divided": [referring("z", "y", "z"), referring("e", "x", "")],
    }
    path = write(tmp_path / "a.eaf", elan(tiers, [0, None, None, 6000]))
    assert gestures(path, track="unaligned") == [(0, 2, "a"), (2, 4, "b"), (4, 6, "c")]
    assert gestures(path, track="Divided") == [(0, 3, "x"), (3, 6, "y")]
    assert gestures(path, track="of divided") == [(3, 6, "z")]


HANDS = [(0, "right", "peel"), (4, "right", "peel"), (1, "left", "cut"), (2, "left", "cut"), (3, "left", "bleed")]
RATED_TWICE = label_studio_task(1, "a.mp4", (False, [(1, 5, "peel")]), (False, [(6, 9, "cut")]))


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (
            boris_project(one=observation(HANDS)),
            "",
            "tracks that overlap; choose with --track one or several of: 'right', 'left'",
        ),
        (boris_project(one=observation(HANDS)), "--track rigth", "did you mean 'right'?"),
        (boris_project(one=observation(HANDS)), "--track right --track left", "give the taxonomy a `priority`"),
        (boris_project(a=observation(HANDS[:2]), b=observation(HANDS[2:])), "", "'a' (a.mp4), 'b' (a.mp4)"),
        (boris_project(a=observation(HANDS[:3])), "--track left", "'cut' starts at 1 s, and has no stop"),
        (boris_project(a=observation(HANDS[4:])), "", "holds no gestures; left out: 1 point event"),
        (json.dumps(RATED_TWICE), "--fps 24", "--track: 'annotation 10', 'annotation 11'"),
        (json.dumps(RATED_TWICE), "--track annotation_10", "24 unless you changed it"),
        ("start,end,phase,step\n0,1,a,b\n", "", "'phase' or 'step'; choose with --track"),
        ("start,end,label,rater\n0,1,a,A\n1,2,a,B\n", "", "--track: 'A', 'B'"),
        ("start_frame,end_frame,label\n0,25,a\n", "", "give the frame rate with --fps"),
        ("start_frame,end_frame,label\n0,2.5,a\n", "--fps 25", "'2.5' is not a frame number"),
        ("start,end,label\n0,90000,a\n", "", "the limit is 24 hours; if its numbers are frames or ms"),
        ("0,10,peel\n10,20,cut\n", "--fps 25", "needs a header"),
        ("0\tpeel\n10\tcut\n300\tpeel\n310\tcut\n500\tpeel\n", "--fps 25", "not evenly spaced"),
        ("1 30 G1\n31 60 G2\n61 G3\n", "", "row 3: expected a first frame"),
        ("a\nb\n", "--fps 0", "fps: Input should be greater than 0"),
        ("a\nb\n", "--format elam", "'elan'"),
        ("", "", "is empty"),
        ('start,end,label,note\n0,1,a,"big\n1,2,b,\n2,3,c,\n', "", "swallowed the rows"),
        ("Start min,Start sec,End min,End sec,label\n1,10,2,20,a\n", "", "'Start min' and 'Start sec' differ"),
        ("start,end,label\n0:10,1.10,a\n1:10,1:20,b\n1:20,1:30,c\n", "", "write it with a colon"),
        ("Start (µs),End (µs),label\n0,10,a\n", "", "no column is named as a start"),
        ("start,duration,label\n0:10,0.000116,a\n", "", "shares of a day"),
    ],
)
def test_nothing_is_guessed(tmp_path, surgest, text, options, cause):
    done = surgest("convert", write(tmp_path / "file", text), *(each.replace("_", " ") for each in options.split()))
    assert (done.status, done.out) == (2, "")
    assert cause in done.err


def test_point_events_are_counted_and_an_unused_rate_is_pointed_out(tmp_path, surgest):
    done = surgest("convert", write(tmp_path / "a", boris_project(one=observation(HANDS))), "--track", "left")
    assert (done.out, "1 point event" in done.err) == ("start_s,end_s,label\n1.0,2.0,cut\n", True)
    done = surgest("convert", write(tmp_path / "a", "start,end,label\n0,25,a\n"), "--fps", 25)
    assert ("0.0,25.0,a" in done.out, "--unit" in done.err) == (True, True)


def test_a_priority_cuts_a_gesture_around_the_one_above_it(tmp_path):
    taxonomy = Taxonomy(labels=["p", "m", "x"], priority=["x", "m"])
    path = write(tmp_path / "a.csv", "start,end,label\n0,10,p\n2,5,m\n3,4,x\n9,12,m\n10.5,11,p\n12,13,p\n")
    expected = [(0, 2, "p"), (2, 3, "m"), (3, 4, "x"), (4, 5, "m"), (5, 9, "p"), (9, 12, "m"), (12, 13, "p")]
    assert gestures(path, taxonomy) == expected
    with pytest.raises(InputError, match="row 3: starts at 1 s, before the gesture in row 2"):
        gestures(write(path, "start,end,label\n0,2,m\n1,3,m\n"), taxonomy)


def test_frames_of_a_variable_rate_map_through_the_timestamps_of_all_parts(tmp_path, surgest):
    stamps = [*range(10), *range(10, 50, 4)]
    parts = [write_video(tmp_path / name, [numbered_picture(0)] * 20, 25, stamps=stamps) for name in ("1.mkv", "2.mkv")]
    path = write(tmp_path / "a.csv", "start_frame,end_frame,label\n0,10,a\n10,15,b\n15,25,c\n")
    assert gestures(path, video=parts) == [(0, 0.4, "a"), (0.4, 1.2, "b"), (1.2, 1.88 + 0.2, "c")]
    assert "s off" in surgest("convert", path, "--video", parts[0], "--fps", 25).err
    jigsaws = write(tmp_path / "a.txt", "1 10 G1\n")
    assert "counts 30 frames a second, but the video has" in surgest("convert", jigsaws, "--video", parts[0]).err


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Offset,Start,End,Task,Description\n9,10,10.5,a,long words\n", {}),
        ("Time in,Time out,Gesture start,Gesture end,Surgical gesture\n8:00,9:00,10,10.5,a\n", {}),
        ("Gesture ID,Start,Duration (ms),Action,Notes,Notes\n1,10,500,a,,\n", {}),
        ("Begin Time - ss.msec,Begin Time - msec,End Time - ss.msec,Name,Task\n10,10000,10.5,Smith,a\n", {}),
        ("start_frame,end_frame,label\n21,21,a\n", {"fps": 2, "first_frame": 1}),
        ("Behavior;Behavior type;Start (s);Stop (s)\na;STATE;10.000;10.500\n", {}),
    ],
)
def test_the_right_columns_are_read_beside_others_like_them(tmp_path, text, options):
    assert gestures(write(tmp_path / "file", text), **options) == [(10, 10.5, "a")]


def test_true_times_under_a_format_without_seconds_stay_true(tmp_path):
    times = [(datetime.time(0, *each), "h:mm") for each in ((0, 30), (1, 0), (1, 30))]
    path = workbook(tmp_path / "a.xlsx", one=[["start", "end", "label"], [*times[:2], "a"], [*times[1:], "b"]])
    assert gestures(path) == [(30, 60, "a"), (60, 90, "b")]
