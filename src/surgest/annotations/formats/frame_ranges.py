"""JIGSAWS and SAR-RARP50: a first frame, a last frame and a label on each line, both ends included."""

import math
import re
from functools import partial

from surgest.annotations.formats.interface import Format
from surgest.annotations.marks import FrameCount, Mark, Marks, table_of
from surgest.annotations.source import Source

JIGSAWS_LINE = re.compile(r"\d+\s+\d+\s+[Gg]\d+")
SAR_RARP50_LINE = re.compile(r"\d{5,},\s*\d{5,},\s*\d")
ANY_LINE = re.compile(r"(\d{1,12})[\s,;]+(\d{1,12})[\s,;]+(\S.*)")


def _read(first_frame: int, fps: float, source: Source) -> Marks:
    marks = []
    for row, line in enumerate(source.lines, start=1):
        if match := ANY_LINE.fullmatch(line):
            marks.append(Mark(row, int(match[1]) - first_frame, int(match[2]) + 1 - first_frame, match[3]))
        elif line:
            problem = f"expected a first frame, a last frame and a label (got {line[:80]!r})"
            marks.append(Mark(row, math.nan, math.nan, "", problem=problem))
    return Marks(table_of(marks), counted=FrameCount(fps))


JIGSAWS = Format("JIGSAWS", {"text": lambda source: source.mostly_matches(JIGSAWS_LINE)}, partial(_read, 1, 30))
SAR_RARP50 = Format(
    "SAR-RARP50", {"text": lambda source: source.mostly_matches(SAR_RARP50_LINE)}, partial(_read, 0, 60)
)
