"""Detections as detectors and trackers write them, and labels in attributes or in several columns."""

import json
import re

import pytest
import yaml
from builders import write
from test_player_times import read

from surgest import InputError
from surgest.annotations.further_tracks import TrackFile, joined_tracks
from surgest.annotations.source import ReadingSettings, Source
from surgest.annotations.track_settings import TrackSettings


@pytest.fixture
def seen(tmp_path):
    def seen(text, **settings):
        """Return each label's first second, seconds in view, entries and path, at ten frames a second."""
        source = Source(write(tmp_path / "tools.txt", text), ReadingSettings(fps=10))
        pieces = joined_tracks([TrackFile(source, TrackSettings(**settings)).of_case("op", [], None)])[1:]
        return {
            label: tuple(
                round(float(value), 6)
                for value in (
                    rows["start_s"].min(),
                    (rows["end_s"] - rows["start_s"]).sum(),
                    rows["entry"].nunique(),
                    rows["path"].sum(),
                )
            )
            for label, rows in pieces.groupby("label")
        }

    return seen


def rows(header, form, frames=range(20)):
    """Return a table of a box that moves 2 pixels in each frame."""
    return header + "".join("\n" + form.format(n=n, next=n + 1, x=10 + 2 * n, end=40 + 2 * n) for n in frames)


def cvat(*parts):
    return f"<annotations><meta><task><mode>interpolation</mode></task></meta>{''.join(parts)}</annotations>"


def track(label, frames, values=None):
    boxes = "".join(
        f'<box frame="{n}" outside="{int(n == frames.stop)}" xtl="{2 * n}" ytl="5" xbr="{30 + 2 * n}" ybr="9">'
        + (f'<attribute name="doing">{values(n)}</attribute><attribute name="by">A</attribute>' if values else "")
        + "</box>"
        for n in (*frames, frames.stop)
    )
    return f'<track label="{label}">{boxes}</track>'


@pytest.mark.parametrize(
    ("text", "label"),
    [
        (rows("frame,name,class,confidence,x1,y1,x2,y2,track_id", "{n},clip,7,0.8,{x},5,{end},9,{n}"), "clip"),
        (rows("frame,class_id,class_name,box.x1,box.y1,box.x2,box.y2", "{n},7,clip,{x},5,{end},9"), "clip"),
        (rows("frame,class,name,box", "{n},7,clip,\"{{'x1': {x}, 'y1': 5, 'x2': {end}, 'y2': 9}}\""), "clip"),
        (rows("", "{next},3,{x},5,30,4,-1,-1,-1,-1")[1:], "object"),
        (rows("", "{next},3,{x},5,30,4,1,2,0.75")[1:], "2"),
        (cvat(*(track("clip", range(n, n + 1)) for n in range(20))), "tracks: clip"),
    ],
    ids=["Ultralytics", "nested", "box in a cell", "MOT", "MOT's ground truth", "CVAT's loose boxes"],
)
def test_a_usual_layout_needs_no_description(text, label, seen):
    assert seen(text) == {label: (0, 2, 1, 38)}


@pytest.mark.parametrize(("header", "high", "low"), [("p", 0.9, 0.1), ("on", 1, 0), ("status", "True", "False")])
def test_a_column_with_no_role_stops_with_a_draft_that_settles_it(header, high, low, seen):
    text = rows(f"frame,tool,{header}", f"{{n}},clip,{high}", range(5)) + rows("", f"{{n}},clip,{low}", range(5, 20))
    with pytest.raises(InputError, match=f"not known what '{header}'") as refusal:
        seen(text)
    draft = yaml.safe_load(str(refusal.value).partition("params.yaml:\n")[2])
    assert seen(text, **draft["tracks"]) == {"clip": (0, 0.5, 1, 0)}
    assert seen(text, columns={header: "ignore"}) == {"clip": (0, 2, 1, 0)}


def test_a_table_in_other_words_is_read_as_described(seen):
    columns = {"Bild": {"role": "time", "unit": "frames"}, "was": "label", "v": "cy"}
    text = rows("bild,was,u,v", "{n},clip,{x},5") + "\n20,clip,-1.0,5"
    assert seen(text, columns=columns | {"u": {"role": "cx", "missing": [-1]}}) == {"clip": (0, 2.1, 1, 38)}
    with pytest.raises(InputError, match="its box needs the role cx"):
        seen(text, columns=columns | {"u": "ignore"})


def test_the_step_between_frames_is_not_taken_from_a_few_scattered_rows(seen):
    scattered = rows("frame,label,score", "{n},clip,0.9", (30, 45, 200, 700, 1300))
    with pytest.raises(InputError, match=r"tracks\.step_s"):
        seen(scattered)
    assert seen(scattered, step_s=0.1) == {"clip": (3, 0.5, 5, 0)}
    assert seen(scattered + "\n31,clip,0.9") == {"clip": (3, 0.6, 5, 0)}
    assert seen(rows("frame,label,score", "{n},clip,0.9", range(0, 300, 50))) == {"clip": (0, 30, 1, 0)}
    with pytest.raises(InputError, match="holds no detections"):
        seen("frame,label,score\n")
    assert seen("frame,label,score\n0,,\n") == {}


def test_a_column_for_each_tool_gives_tracks_and_numbers_are_no_labels(seen):
    text = "Frame\tClipper\tBag\tHook\n" + "".join(f"{10 * n}\t{int(n < 3)}\t0\t{int(n > 1)}\n" for n in range(6))
    assert seen(text) == {"clipper": (0, 3, 1, 0), "hook": (2, 4, 1, 0)}
    with pytest.raises(InputError, match="'x1' holds numbers"):
        seen(rows("frame,x1,x2", "{n},{x},{end}"))


def test_labels_by_frame_in_several_columns_are_chosen_by_name(tmp_path):
    text = "Frame,Phase,Verb\n" + "".join(f"{n},{'ab'[n >= 10]},{'xy'[n >= 5]}\n" for n in range(30))
    path = write(tmp_path / "a.csv", text)
    assert read(path, fps=10, track="verb") == [(0, 0.5, "x"), (0.5, 3, "y")]
    with pytest.raises(InputError, match="'Phase', 'Verb'"):
        read(path, fps=10)


def test_a_changing_attribute_of_cvat_is_a_track_and_a_stray_box_is_no_gesture(tmp_path):
    hands = track("left", range(30), lambda n: "ab"[n >= 10]), track("right", range(20), lambda n: "c")
    path = write(tmp_path / "a.xml", cvat(hands[0], track("stray", range(50, 51))))
    with pytest.raises(InputError, match="'tracks', 'doing'"):
        read(path, fps=10)
    assert read(path, fps=10, track="tracks") == [(0, 3, "left")]
    assert read(path, fps=10, track="doing") == [(0, 1, "a"), (1, 3, "b")]
    assert read(write(path, cvat(*hands)), fps=10, track=["doing", "right"]) == [(0, 2, "c")]
    tag = '<image id="{}"><tag label="g"><attribute name="doing">{}</attribute></tag></image>'
    tags = (tag.format(n, "ab"[n >= 10]) for n in range(30))
    assert read(write(path, cvat(*tags)), fps=10, track="doing") == [(0, 1, "a"), (1, 3, "b")]


def test_elan_with_a_column_for_each_tier_gives_each_tier(tmp_path):
    text = "Begin Time - msec\tEnd Time - msec\tGesture\tOther\n500\t2000\ta\t\n700\t900\t\tx\n2000\t4000\tb\ty\n"
    path = write(tmp_path / "a.txt", text)
    assert read(path, track="Gesture") == [(0.5, 2, "a"), (2, 4, "b")]
    assert read(path, track="Other") == [(0.7, 0.9, "x"), (2, 4, "y")]


def test_boris_binary_table_may_repeat_a_behaviour_for_each_modifier(tmp_path):
    text = "time\tcut\tcut\tpeel\n" + "".join(f"{n}\t{int(n < 2)}\t{int(2 <= n < 5)}\t{int(n > 5)}\n" for n in range(8))
    assert read(write(tmp_path / "a.tsv", text)) == [(0, 2, "cut"), (2, 5, "cut"), (6, 8, "peel")]


@pytest.mark.parametrize("annotations", [{"0": [[1, 2]]}, [{"image_id": 1, "bbox": [0, 0, 5, 5]}]])
def test_other_json_with_annotations_is_not_blamed_on_label_studio(annotations, tmp_path):
    with pytest.raises(InputError, match="is JSON in no format"):
        read(write(tmp_path / "a.json", json.dumps({"annotations": annotations})), fps=1)


def test_labels_that_are_nearly_alike_stop_until_they_are_said_to_be_one_or_two(seen):
    text = "time_s,tool\n0,grasper\n1,grasper\n2,graspers\n3,graspers\n"
    with pytest.raises(InputError, match="spelt in another way") as refusal:
        seen(text)
    one, two = map(yaml.safe_load, re.findall("{.*?}", str(refusal.value)))
    assert {label: found[1] for label, found in seen(text, aliases=one).items()} == {"grasper": 4}
    assert {label: found[1] for label, found in seen(text, aliases=two).items()} == {"grasper": 2, "graspers": 2}
