"""CVAT, VIA, ELAN's text, Label Studio's other exports, BORIS's other files, and .xls and .ods workbooks."""

import gzip
import json
import zipfile

import pytest
import xlwt
from annotation_files import EVENTS, EXPECTED, boris_project, label_studio_task, observation
from builders import numbered_video, write
from test_player_times import notes, read  # noqa: F401

from surgest import InputError

FRAMES = [(round(start * 5), round(end * 5), label) for start, end, label in EXPECTED]
# Where a label is given for each step of time, a repeat cannot show.
JOINED = [(0.4, 3.2, "peel"), (62, 63.6, "cut")]
CVAT = "<?xml version='1.0'?><annotations><version>1.1</version><meta><job><mode>interpolation</mode>{}</job></meta>{}"


def cvat_tags(step=1):
    images = "".join(
        f'<image id="{frame * step}" name="frame">'
        + "".join(f'<tag label="{label}" source="manual"/>' for start, end, label in FRAMES if start <= frame < end)
        + "</image>"
        for frame in range(330)
    )
    return CVAT.format(f"<frame_filter>step={step}</frame_filter>", images) + "</annotations>"


def cvat_tracks():
    tracks = "".join(
        f'<track id="{number}" label="{label}">'
        + "".join(f'<box frame="{frame}" outside="{int(frame == end)}"/>' for frame in range(start, end + (number < 2)))
        + "</track>"
        for number, (start, end, label) in enumerate(FRAMES)
    )
    return CVAT.format("", tracks) + "</annotations>"


def via_project():
    options = {"peel": "0", "cut": "1"}
    entries = [{"vid": "1", "z": [start, end], "xy": [], "av": {"1": options[label]}} for start, end, label in EXPECTED]
    entries.append({"vid": "1", "z": [1], "xy": [2, 0, 0, 5, 5], "av": {}})
    return json.dumps(
        {
            "attribute": {"1": {"aname": "Gesture", "options": {"0": "peel", "1": "cut"}}},
            "file": {"1": {"fname": "a.mp4"}, "2": {"fname": "b.mp4"}},
            "view": {"1": {"fid_list": [1]}, "2": {"fid_list": ["2"]}},
            "metadata": dict(enumerate(entries)),
        }
    )


def rows(form):
    return "".join(
        form.format(*each, each[1] - each[0], ms=[round(time * 1000) for time in each[:2]]) for each in EXPECTED
    )


def clock(seconds):
    return f"00:{int(seconds // 60):02d}:{seconds % 60:06.3f}"


SECONDS = [{"start": start, "end": end, "channel": 0, "labels": [label]} for start, end, label in EXPECTED]
RANGES = [{"ranges": [{"start": start + 1, "end": end}], "timelinelabels": [label]} for start, end, label in FRAMES]
TEXTS = {
    "CVAT tags": (cvat_tags(), {"fps": 5}, JOINED),
    "CVAT tags on every fifth frame": (cvat_tags(5), {"fps": 25}, JOINED),
    "CVAT tracks": (cvat_tracks(), {"fps": 5}, EXPECTED),
    "VIA project": (via_project(), {}, EXPECTED),
    "VIA segments": (
        "# Exported using VGG Image Annotator\n"
        "# CSV_HEADER = metadata_id,file_list,temporal_segment_start,temporal_segment_end,metadata\n"
        + rows('"1_x","[""a.mp4""]",{},{},"{{""TEMPORAL-SEGMENTS"":""{}""}}"\n'),
        {},
        EXPECTED,
    ),
    "VIA segments, saved again by a spreadsheet": (
        "# CSV_HEADER = metadata_id;file_list;temporal_segment_start;temporal_segment_end;metadata\n"
        + rows('1_x;"[""a""]";{};{};"{{""Gesture"":""{}""}}"\n').replace(".", ","),
        {},
        EXPECTED,
    ),
    "VIA coordinates": (
        '# Exported using VGG Image Annotator\n# ATTRIBUTE = {"1":{"aname":"Gesture","type":1,"options":{}}}\n'
        "# CSV_HEADER = metadata_id,file_list,flags,temporal_coordinates,spatial_coordinates,metadata\n"
        + rows('"1_x","[""a.mp4""]",0,"[{},{}]","[]","{{""1"":""{}""}}"\n'),
        {},
        EXPECTED,
    ),
    "ELAN text in every form": (
        "".join(
            f"hand\tAB\t{clock(a)}\t{a:.1f}\t{clock(b)}\t{b:.1f}\t{clock(b - a)}\t{b - a:.1f}\t{label}\n"
            for a, b, label in EXPECTED
        ),
        {},
        EXPECTED,
    ),
    "ELAN text in seconds": (rows("hand\t\t{0:.1f}\t{1:.1f}\t{2}\n"), {}, EXPECTED),
    "ELAN text in milliseconds": (rows("hand\t{ms[0]}\t{ms[1]}\t{2}\n"), {"format": "elan"}, EXPECTED),
    "JSON-MIN": (json.dumps([{"video": "a.mp4", "id": 4, "annotation_id": 1, "labels": RANGES}]), {"fps": 5}, EXPECTED),
    "JSON-MIN in seconds": (json.dumps([{"id": 3}, {"audio": "a.mp4", "id": 4, "tricks": SECONDS}]), {}, EXPECTED),
    "regions in seconds": (
        json.dumps([{"annotations": [{"result": [{"type": "labels", "value": each} for each in SECONDS]}]}]),
        {"fps": 25},
        EXPECTED,
    ),
    "BORIS binary table": (
        "time\tcut\tpeel\tbleed\n"
        + "".join(f"{n / 5}\t{int(310 <= n < 318)}\t{int(2 <= n < 16)}\t{2 * (n == 5)}\n" for n in range(330)),
        {},
        JOINED,
    ),
}


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_each_layout_gives_the_same_gestures_however_it_is_saved(tmp_path, name, encoding, newline):
    text, options, expected = TEXTS[name]
    (tmp_path / "file").write_text(text, encoding, newline=newline)
    assert read(tmp_path / "file", **options) == expected


@pytest.mark.parametrize("name", TEXTS)
def test_a_file_that_is_cut_anywhere_is_read_or_refused_plainly(tmp_path, name):
    text, options, _ = TEXTS[name]
    for length in range(1, len(text), len(text) // 12):
        try:
            assert read(write(tmp_path / "file", text[:length]), **options)
        except InputError as error:
            assert "None" not in str(error)


def test_compressed_files_are_read_within_the_limit(tmp_path):
    (path := tmp_path / "a.boris.gz").write_bytes(gzip.compress(boris_project(one=observation(EVENTS)).encode()))
    assert read(path) == EXPECTED
    with zipfile.ZipFile(tmp_path / "task.zip", "w") as archive:
        archive.writestr("annotations.xml", cvat_tracks())
    assert read(tmp_path / "task.zip", fps=5) == EXPECTED
    for content, cause in (
        (gzip.compress(bytes(51_000_000), 1), "unpacked: holds more"),
        (b"\x1f\x8b\x08", "not readable"),
    ):
        path.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            read(path)


def test_cvat_tags_that_mark_only_changes_are_refused(tmp_path):
    images = "".join(f'<image id="{frame}"><tag label="l{frame}"/></image>' for frame in (0, 40, 95, 300))
    with pytest.raises(InputError, match="ends are unknown"):
        read(write(tmp_path / "a.xml", CVAT.format("", images) + "</annotations>"), fps=25)


def test_one_odd_region_spoils_no_other_and_each_task_has_its_own_rate(tmp_path, notes):  # noqa: F811
    tasks = [label_studio_task(n, f"{n}.mp4", (False, [(-1, 50, "p"), (51, 100, "s")])) for n in (1, 2, 3)]
    tasks[0]["annotations"][0]["result"].append({"type": "timelinelabels", "value": {"timelinelabels": []}})
    tasks[2]["annotations"][0]["result"][0]["value"]["ranges"][0]["end"] = None
    for task, rate in zip(tasks, (50, "25", 25), strict=True):
        task["data"]["fps"] = rate
    path = write(tmp_path / "export.json", json.dumps(tasks))
    assert read(path, track="1.mp4", fps=25) == [(0, 1, "p"), (1, 2, "s")]
    assert read(path, track="2.mp4") == [(0, 2, "p"), (2, 4, "s")]
    assert read(path, track="2.mp4", fps=10) == [(0, 5, "p"), (5, 10, "s")]
    assert "its tasks state 25 and 50 frames a second, but 10 is used" in notes.text
    with pytest.raises(InputError, match=r"row 1: .* ranges\.0\.end"):
        read(path, track="3.mp4")


def test_the_last_of_sparse_labels_ends_with_the_video_but_a_wrong_rate_still_shows(tmp_path):
    video = numbered_video(tmp_path / "a.mp4", 4.08)
    path = write(tmp_path / "a.txt", "Frame\tPhase\n" + "".join(f"{n}\t{'ab'[n > 25]}\n" for n in range(0, 101, 25)))
    assert read(path, video=[video]) == read(path, video=[video], fps=25) == [(0, 2, "a"), (2, 4.08, "b")]
    with pytest.raises(InputError, match="frame rate"):
        read(path, video=[video], fps=20)


def test_minutes_and_seconds_with_a_dot_are_refused_until_the_unit_is_given(tmp_path, notes):  # noqa: F811
    path = write(tmp_path / "a.csv", "start,end,label\n0.05,0.48,p\n0.48,1.12,s\n1.12,1.3,p\n")
    video = numbered_video(tmp_path / "a.mp4", 95, fps=1)
    assert read(path, unit="mm.ss", video=[video]) == [(5, 48, "p"), (48, 72, "s"), (72, 90, "p")]
    read(write(tmp_path / "b.csv", "start,end,label\n1.25,4.5,p\n4.5,9.12,s\n9.12,20.31,p\n"))
    assert not notes.text
    for given in ([], [video]):
        with pytest.raises(InputError, match=r"set --unit to mm\.ss"):
            read(path, video=given)
        assert read(path, unit="s", video=given)[0] == (0.05, 0.48, "p")


def ods(path, rows, last='<t:table-row t:number-rows-repeated="1048570"><t:table-cell/></t:table-row>'):
    def cell(value):
        if isinstance(value, tuple):
            return '<t:table-cell o:value-type="time" o:time-value="PT{:02d}H{:02d}M{:02d}S"/>'.format(*value)
        if isinstance(value, str):
            return f'<t:table-cell o:value-type="string"><text:p>{value}</text:p></t:table-cell>'
        return f'<t:table-cell o:value-type="float" o:value="{value}"/>'

    names = "".join(
        f' xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"' for each in ("office", "table", "text")
    )
    body = "".join(f"<t:table-row>{''.join(map(cell, row))}</t:table-row>" for row in rows) + last
    body = f'<t:table t:name="one">{body}</t:table>'.replace("<t:", "<table:").replace("</t:", "</table:")
    body = body.replace(" t:", " table:").replace(" o:", " office:")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f"<office:document-content{names}>{body}</office:document-content>")
    return path


def xls(path, rows):
    book, as_time = xlwt.Workbook(), xlwt.easyxf(num_format_str="h:mm:ss")
    sheet = book.add_sheet("one")
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if isinstance(cell, tuple):
                sheet.write(row, column, (cell[0] * 3600 + cell[1] * 60 + cell[2]) / 86400, as_time)
            else:
                sheet.write(row, column, cell)
    book.save(path)
    return path


@pytest.mark.parametrize("saved", [xls, ods])
def test_other_workbooks_are_read_and_times_that_may_be_either_are_refused(tmp_path, saved):
    header, path = ("Start", "End", "Gesture"), tmp_path / "book"
    assert read(saved(path, [["Case 12"], header, *EXPECTED])) == EXPECTED
    assert read(saved(path, [header, [(0, 1, 0), (0, 1, 30), 7]])) == [(60, 90, "7")]
    with pytest.raises(InputError, match=r"row 2: End '1:30 \(hours and minutes, or minutes and seconds"):
        read(saved(path, [header, [(0, 0, 0), (1, 30, 0), "p"]]))
    path.write_bytes(path.read_bytes()[:600])
    with pytest.raises(InputError, match="not readable as a workbook"):
        read(path)


def test_an_ods_that_repeats_a_cell_past_the_limit_is_refused(tmp_path):
    cells = '<t:table-cell t:number-columns-repeated="16000" o:value-type="float" o:value="1"/>'
    with pytest.raises(InputError, match="which is the limit"):
        read(ods(tmp_path / "a.ods", [], f'<t:table-row t:number-rows-repeated="1000000">{cells}</t:table-row>'))


def test_an_xls_that_keeps_its_theme_as_a_zip_is_not_taken_for_ods(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("one")
    for row, cells in enumerate([("start_s", "end_s", "label"), *EXPECTED]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(path := tmp_path / "a.xls")
    # The zip goes into the padding at the workbook's end, where a reader of zips looks for one.
    with zipfile.ZipFile(theme := tmp_path / "theme.zip", "w") as archive:
        archive.writestr("theme/theme1.xml", "<theme/>")
    content, packed = path.read_bytes(), theme.read_bytes()
    place = content.index(bytes(len(packed) + 1000)) + 500
    path.write_bytes(content[:place] + packed + content[place + len(packed) :])
    assert zipfile.is_zipfile(path) and read(path) == EXPECTED
