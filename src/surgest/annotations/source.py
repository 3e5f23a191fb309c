"""An annotation file as the readers see it, and what a user may say about it."""

import math
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from surgest.core.errors import InputError
from surgest.core.grid import MAX_RATE_HZ
from surgest.core.limits import MAX_ROWS
from surgest.core.settings import Settings
from surgest.storage.user_files.sheets import Grid, grids_of
from surgest.storage.user_files.text import as_text, parse_json, read_bytes, unpacked
from surgest.storage.user_files.workbooks import is_workbook

# The kind of content that a file has. Workbooks and plain tables count as text.
Syntax = Literal["json", "xml", "text"]
Unit = Literal["s", "ms", "min", "mm.ss", "frames"]
LINES_SEEN = 1000


class ReadingSettings(Settings):
    # The format of the annotation files, such as elan or cholec80. Null goes by their content.
    format: str | None = None
    # Which tier, observation or other track of a file to read. It may be a list.
    track: Annotated[
        tuple[str, ...], BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])
    ] = ()
    # The rate at which the files' frame numbers count.
    fps: float | None = Field(None, gt=0, le=MAX_RATE_HZ)
    # The number of the first frame, in a spreadsheet or a Cholec80 file. Null is 0.
    first_frame: Literal[0, 1] | None = None
    # The unit of a spreadsheet's bare numbers. Null is seconds.
    unit: Unit | None = None


class VideoClock(NamedTuple):
    """The recording that a file is read against. Names, lengths and leads are those of its parts."""

    names: Sequence[str]
    lengths_s: Sequence[float]
    # Reads when each picture is first shown, and last the recording's end.
    picture_times: Callable[[], np.ndarray]
    # Reads how long after the start of its file each part's first picture comes.
    leads_s: Callable[[], Sequence[float]]


class Source:
    """An annotation file, which is parsed once in each way that is asked for.

    `option` words a setting as this user would give it.
    """

    def __init__(
        self,
        path: Path,
        settings: ReadingSettings,
        option: Callable[[str], str] = lambda name: f"--{name.replace('_', '-')}",
        clock: VideoClock | None = None,
    ) -> None:
        self.name, self.settings, self.option, self.clock = str(path), settings, option, clock
        # Whether the user has said that it is of the case's video, whichever video the file names.
        self.is_of_video = True
        # Where the case's window ends. Labels need not go further.
        self.window_end_s = math.inf

    @cached_property
    def _content(self) -> bytes:
        """Read the file, only when needed, since a long table of detections is read from the disk in blocks."""
        return unpacked(read_bytes(Path(self.name)), self.name)

    @property
    def is_workbook(self) -> bool:
        return is_workbook(self._content)

    @property
    def video_end_s(self) -> float | None:
        return sum(self.clock.lengths_s) if self.clock else None

    @cached_property
    def text(self) -> str:
        return "" if self.is_workbook else as_text(self._content)

    @cached_property
    def syntax(self) -> Syntax:
        start = self.text.lstrip()[:100]
        if re.match(r"<(\?xml|!|ANNOTATION_DOCUMENT|annotations)", start):
            return "xml"
        return "json" if re.match(r'\{\s*["}]|\[\s*[\[\]{]', start) else "text"

    @cached_property
    def lines(self) -> list[str]:
        if max(self.text.count("\n"), self.text.count("\r")) > MAX_ROWS:
            raise self.error(f"has more than {MAX_ROWS:,} rows, which is the limit")
        return [line.strip() for line in self.text.replace("\r\n", "\n").replace("\r", "\n").split("\n")]

    @cached_property
    def first_lines(self) -> list[str]:
        """Return the lines by which a format is recognised. None of them is empty."""
        return list(islice(filter(None, self.lines), LINES_SEEN))

    def mostly_matches(self, pattern: str | re.Pattern[str]) -> bool:
        """Return whether most of the first lines fit. Not all have to, so that a reader can report the bad ones."""
        return 2 * sum(bool(re.fullmatch(pattern, line[:200])) for line in self.first_lines) > len(self.first_lines)

    @cached_property
    def grids(self) -> list[Grid]:
        return grids_of(self._content, self.name)

    @cached_property
    def json(self) -> Any:
        return parse_json(self.text, self.name)

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.name}: {cause}")
