"""WebVTT subtitles, which any player shows over the video."""

import html
import math
import re

from surgest.annotations.formats.interface import Export, Format
from surgest.annotations.marks import MODEL_LABELLED, Mark, Marks, exported_origin, table_of
from surgest.annotations.source import Source
from surgest.storage.user_files.sheets import clock_seconds

IDENTIFIER = re.compile(r"\d+ confidence ([01](?:\.\d+)?)")


def read(source: Source) -> Marks:
    lines, marks, marked = source.lines, [], MODEL_LABELLED in source.text
    for index in (index for index, line in enumerate(lines) if "-->" in line):
        start, _, rest = lines[index].partition("-->")
        start_s, end_s = clock_seconds(start.strip()), clock_seconds([*rest.split(), ""][0])
        stop = next((row for row in range(index + 1, len(lines)) if not lines[row] or "-->" in lines[row]), len(lines))
        label = html.unescape(re.sub("<[^<>]*>", "", " ".join(lines[index + 1 : stop])))
        confidence = float(match[1]) if (match := IDENTIFIER.fullmatch(lines[index - 1])) else math.nan
        problem = "its times are not as in 00:01.000 --> 00:02.500" if math.isnan(start_s + end_s) else ""
        marks.append(
            Mark(index + 1, start_s, end_s, label, confidence, origin=exported_origin(marked), problem=problem)
        )
    return Marks(table_of(marks), typed=True, from_player=True)


def write(export: Export) -> str:
    blocks = ["WEBVTT", f"NOTE {export.credit}"]
    for number, (start_ms, end_ms, gesture) in enumerate(export.in_milliseconds(), start=1):
        identifier = number if gesture.confidence is None else f"{number} confidence {gesture.confidence:.6f}"
        blocks.append(
            f"{identifier}\n{_clock(start_ms)} --> {_clock(end_ms)}\n{html.escape(gesture.label, quote=False)}"
        )
    return "\n\n".join(blocks) + "\n"


def _clock(time_ms: int) -> str:
    minutes, rest_ms = divmod(time_ms, 60_000)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{rest_ms / 1000:06.3f}"


FORMAT = Format("WebVTT", {"text": lambda source: source.text.lstrip().startswith("WEBVTT")}, read, write)
