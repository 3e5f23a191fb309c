"""Look-alikes of other programs' files. All but the last few hold the gestures of EXPECTED."""

import json

from openpyxl import Workbook

EXPECTED = [(0.4, 2, "peel"), (2, 3.2, "peel"), (62, 63.6, "cut")]


def workbook(path, **sheets):
    """Write a workbook. A cell is a value, or a value and its number format."""
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row, cells in enumerate(rows, start=1):
            for column, cell in enumerate(cells, start=1):
                value, shown = cell if isinstance(cell, tuple) else (cell, "General")
                sheet.cell(row, column, value).number_format = shown
    book.save(path)
    return path


def elan(tiers, slots, origin_ms=0):
    times = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="t{n}"' + ("/>" if each is None else f' TIME_VALUE="{each}"/>')
        for n, each in enumerate(slots)
    )
    media = f'<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/op%201.mp4" MIME_TYPE="video/mp4" TIME_ORIGIN="{origin_ms}"/>'
    body = "".join(f'<TIER TIER_ID="{name}">{"".join(each)}</TIER>' for name, each in tiers.items())
    return f"<ANNOTATION_DOCUMENT><HEADER>{media}</HEADER><TIME_ORDER>{times}</TIME_ORDER>{body}</ANNOTATION_DOCUMENT>"


def aligned(name, first, second, value):
    slots = f'ANNOTATION_ID="{name}" TIME_SLOT_REF1="t{first}" TIME_SLOT_REF2="t{second}"'
    return _annotation("ALIGNABLE_ANNOTATION", slots, value)


def referring(name, parent, value, previous=None):
    links = f'ANNOTATION_ID="{name}" ANNOTATION_REF="{parent}"' + (
        f' PREVIOUS_ANNOTATION="{previous}"' if previous else ""
    )
    return _annotation("REF_ANNOTATION", links, value)


def _annotation(tag, attributes, value):
    return f"<ANNOTATION><{tag} {attributes}><ANNOTATION_VALUE>{value}</ANNOTATION_VALUE></{tag}></ANNOTATION>"


def boris_project(**observations):
    kinds = {"peel": "State event", "cut": "State event", "bleed": "Point event"}
    ethogram = {str(n): {"code": code, "type": kind, "category": ""} for n, (code, kind) in enumerate(kinds.items())}
    return json.dumps({"project_format_version": "7.0", "behaviors_conf": ethogram, "observations": observations})


def observation(events, offset_s=0, video="a.mp4"):
    rows = [[time + offset_s, subject, code, "", ""] for time, subject, code in events]
    return {"file": {"1": [f"D:\\films\\{video}"]}, "time offset": offset_s, "events": rows}


def label_studio_task(number, video, *annotations):
    def region(start, end, label):
        value = {"ranges": [{"start": start, "end": end}], "timelinelabels": [label]}
        return {"type": "timelinelabels", "from_name": "videoLabels", "value": value}

    listed = [
        {"id": 10 * number + turn, "was_cancelled": cancelled, "result": [region(*each) for each in regions]}
        for turn, (cancelled, regions) in enumerate(annotations)
    ]
    return {
        "id": number,
        "data": {"video": f"/data/upload/3/0a1b2c3d-{video}"},
        "annotations": listed,
        "predictions": [7],
    }


EVENTS = [
    (0.4, "", "peel"),
    (1, "", "bleed"),
    (2, "", "peel"),
    (2, "", "peel"),
    (3.2, "", "peel"),
    (62, "", "cut"),
    (63.6, "", "cut"),
]
# By name: the text, and the options that it needs.
LOOK_ALIKES = {
    "timeline CSV": ("start_s,end_s,label\n0.4,2,peel\n2,3.2,peel\n62,63.6,cut\n", {}),
    "a lab's words": (
        "Case notes\n\nGesture;Start Time;End Time;Remark\ncut;1:02;1:03,6;\npeel;0,4;2;ok\n Peel ;2;3,2;\n;;;\n",
        {},
    ),
    "durations": ("Onset (s)\tDuration (ms)\tAction\n0.4\t1600\tpeel\n2\t1200\tpeel\n62\t1600\tcut\n", {}),
    "milliseconds by the header": ("startMs,end,label\n400,2000,peel\n2000,3200,peel\n62000,63600,cut\n", {}),
    "milliseconds by an option": ("from,to,phase\n400,2000,peel\n2000,3200,peel\n62000,63600,cut\n", {"unit": "ms"}),
    "clock": (
        "Begin Time - hh:mm:ss.ms,End (mm:ss),Label\n"
        "00:00:00.400,0:02,peel\n00:00:02,0:03.2,peel\n00:01:02,1:03.6,cut\n",
        {},
    ),
    "frames with shared ends": ("start_frame,end_frame,label\n10,50,peel\n50,80,peel\n1550,1590,cut\n", {"fps": 25}),
    "frames with their own ends": (
        "First frame,Last frame,label\n10,49,peel\n50,79,peel\n1550,1589,cut\n",
        {"fps": 25},
    ),
    "seconds beside frames": (
        "start_frame,end_frame,start_s,end_s,gesture_id,gesture\n"
        "1,2,0.4,2,7,peel\n2,3,2,3.2,7,peel\n4,5,62,63.6,8,cut\n",
        {},
    ),
    "old BORIS events": (
        "Observation id,one\n\nTime offset (s),10.0\n\nTime,Subject,Behavior,Status\n"
        "10.400,,peel,START\n11.000,,bleed,POINT\n"
        "12.000,,peel,START\n12.000,,peel,STOP\n13.200,,peel,STOP\n72.000,,cut,START\n73.600,,cut,STOP\n",
        {},
    ),
    "new BORIS events": (
        "Observation id\tTime offset (s)\tSubject\tBehavior\tBehavior type\tTime\n"
        + "".join(
            f"one\t-0.4\t\t{label}\t{status}\t{time - 0.4:.3f}\n"
            for start, end, label in EXPECTED
            for status, time in (("START", start), ("STOP", end))
        ),
        {},
    ),
    "BORIS aggregated": (
        "Observation id,Time offset (s),Subject,Behavior,Behavior type,Start (s),Stop (s),Duration (s)\n"
        + "".join(f"one,5,right,{label},STATE,{start + 5:.3f},{end + 5:.3f},1\n" for start, end, label in EXPECTED)
        + "one,5,left,cut,STATE,5.000,9.000,4\none,5,right,bleed,POINT,6.000,6.000,NA\n",
        {"track": "right"},
    ),
    "BORIS project": (
        boris_project(one=observation(EVENTS, 7), unfinished=observation([(1, "", "cut")]), empty=observation([])),
        {"track": "one"},
    ),
    "ELAN": (
        elan(
            {
                "empty": [],
                "a": [aligned("a", 0, 1, "peel"), aligned("b", 1, 2, "peel")],
                "b": [aligned("c", 3, 4, "cut")],
            },
            [0, 1600, 2800, 61600, 63200],
            origin_ms=400,
        ),
        {},
    ),
    "Label Studio": (
        json.dumps(
            [
                label_studio_task(
                    1, "a.mp4", (True, [(1, 5, "cut")]), (False, [(3, 11, "peel"), (11, 16, "peel"), (311, 318, "cut")])
                )
            ]
        ),
        {"fps": 5},
    ),
    "WebVTT": (
        "WEBVTT\n\n00:00.400 --> 00:02.000 line:0\npeel\n\n2\n00:02.000 --> 00:03.200\n<b>peel</b>\n\n"
        "00:01:02.000 --> 00:01:03.600\ncut",
        {},
    ),
    "MultiBypass140": (
        json.dumps(
            {
                "phases": [{"start": 0, "end": 70000, "label_name": "preparation"}],
                "steps": [
                    {"start": 1000 * start, "end": 1000 * end, "label_name": label} for start, end, label in EXPECTED
                ],
            }
        ),
        {"track": "steps"},
    ),
}
# These cannot hold a repeat, or have labels of their own: the text, the options, and the gestures.
BY_FRAME = {
    "JIGSAWS": ("31 60 G1 \n61 90 G1 \n", {}, [(1, 2, "G1"), (2, 3, "G1")]),
    "SAR-RARP50": ("00000,00059,0\n00060,00179,3\n", {}, [(0, 1, "0"), (1, 3, "3")]),
    "Cholec80": (
        "Frame\tPhase\n0\tPreparation\n1\tPreparation\n2\tClipping\n",
        {"fps": 25},
        [(0, 0.08, "Preparation"), (0.08, 0.12, "Clipping")],
    ),
    "Cholec80, thinned": (
        "".join(f"{25 * n}\t{n // 8}\n" for n in range(12) if n != 2),
        {"fps": 25},
        [(0, 2, "0"), (3, 8, "0"), (8, 12, "1")],
    ),
    "one label per line": (
        "cold cut\ncold cut\ncold cut\n\npeel\npeel\npeel",
        {"fps": 2},
        [(0, 1.5, "cold cut"), (2, 3.5, "peel")],
    ),
}
