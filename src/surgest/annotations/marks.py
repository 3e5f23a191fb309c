"""What a reader finds in a file, before a track is chosen and anything is checked."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError

from surgest.annotations.source import Source
from surgest.core.errors import Fault
from surgest.core.names import folded
from surgest.core.timeline import Origin

Layout = TypeVar("Layout")
# Each video's name and length in seconds, which is NaN if the file does not say.
Playlist = list[tuple[str, float]]
# This text is in every file that surgest writes of a model's timeline. By it, a corrected file is known again.
MODEL_LABELLED = "model-labelled by surgest"
TEXT = pd.StringDtype(na_value=np.nan)
NOTHING, POINT = "nothing", "point event"
# The lane of a mark that BORIS gives no subject.
NO_SUBJECT = "No focal subject"
# Marks under different names in these never form one timeline.
SEPARATE = ("case_id", "session", "rater")
# Marks under different names in these do, unless they overlap.
LANES = ("lane", "category")


class Mark(NamedTuple):
    # The file's row, or the mark's number in a file that has no rows.
    row: int
    # They are frame numbers if the marks have a `FrameCount`. A point event ends where it starts.
    start_s: float
    end_s: float
    label: str
    confidence: float = math.nan
    case_id: str = ""
    session: str = ""
    rater: str = ""
    lane: str = ""
    category: str = ""
    # The names of the videos that it is said to be of, joined by |.
    media: str = ""
    # A timeline's `Origin`, as far as this mark shows it.
    origin: str = "person"
    # What is wrong with it, which counts only if its track is chosen.
    problem: str = ""
    # What it is, if it is no gesture and is left out with a count.
    left_out: str = ""
    # BORIS's modifiers, with a | between their sets.
    modifiers: str = ""
    # Its frame rate, where that may differ from the rest of its file's.
    fps: float = math.nan


class FrameCount(NamedTuple):
    """How frame numbers become seconds. They count from 0, and an end is the first frame after."""

    # The rate that the format defines, if any.
    fps: float | None = None
    # Whether they may be taken for the numbers of the video's own pictures.
    of_video: bool = True
    # How the message that asks for a frame rate begins.
    why: str = "counts frames"
    # Whether the file does not say which number its first frame has.
    numbered: bool = False
    # Whether it has a line for every stretch of its video.
    complete: bool = False


@dataclass
class Marks:
    table: pd.DataFrame
    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    counted: FrameCount | None = None
    # Whether labels were typed freely, so that their letter case means nothing.
    typed: bool = False
    # Whether its times are those that a media player showed.
    from_player: bool = False
    # The videos of each session, where its times run on through several.
    playlists: dict[str, Playlist] = field(default_factory=dict)
    # Where a label is given at steps, how long one holds. The last may then reach past the video by that much.
    row_length: float = 0.0
    # Whether its times are bare numbers, taken for seconds for want of a unit.
    unit_assumed: bool = False
    # What was seen on single frames, as `read_detections` gives it. It makes further tracks, but no gestures.
    detections: pd.DataFrame | None = None
    # The notes that hold where the file is read as further tracks.
    track_notes: list[str] = field(default_factory=list)
    # The `cell` of each further `column` of a spreadsheet, such as `error`, for the mark of that `session` and `row`.
    other_cells: pd.DataFrame | None = None

    def other_cells_of(self, rows: pd.DataFrame, file: str) -> list[pd.DataFrame]:
        """Return a table, if there is any, of the further cells of these marks, with their times and their file."""
        if self.other_cells is None:
            return []
        return [rows[["session", "row", "start_s", "end_s"]].merge(self.other_cells).assign(file=file)]


def exported_origin(marked: bool) -> Origin:
    """Return the origin of a timeline in another program's file, which is `marked` if it began as a model's.

    A model's timeline goes there to be corrected, and an edit may leave no trace.
    """
    return "corrected" if marked else "person"


def nothing_in(session: str, media: str = "") -> Mark:
    """Return a mark for a sheet, an observation or a task that is still empty, so that its case takes no other's."""
    return Mark(0, math.nan, math.nan, "", session=session, media=media, left_out=NOTHING)


def table_of(marks: Iterable[Mark] | pd.DataFrame) -> pd.DataFrame:
    """Return a table with every column of a Mark."""
    if isinstance(marks, pd.DataFrame):
        return columns_as_marks({name: marks[name] for name in marks}, len(marks))
    rows = list(marks)
    return columns_as_marks({name: [row[place] for row in rows] for place, name in enumerate(Mark._fields)}, len(rows))


def columns_as_marks(columns: Mapping[str, Any], length: int) -> pd.DataFrame:
    """Return a table of marks from some of their columns. A column may be one value for all its rows."""

    def column(given: Any, kind: type) -> Any:
        if np.isscalar(given):
            return _single(given).repeat(length) if kind is str else np.full(length, given, kind)
        return pd.array(given, TEXT) if kind is str else np.array(given, kind)

    with_defaults = Mark._field_defaults | dict(columns)
    return pd.DataFrame(
        {name: column(with_defaults[name], kind) for name, kind in Mark.__annotations__.items()}, copy=False
    )


@lru_cache(maxsize=8)
def _single(text: str) -> Any:
    """Return an array of one text. It is cached, since making one takes longer than reading a small file's rows."""
    return pd.array([text], TEXT)


def in_layout(source: Source, layout: type[Layout], content: Any, kind: str) -> Layout:
    """Return parsed JSON as its layout, or raise an InputError that says where it differs."""
    try:
        return TypeAdapter(layout).validate_python(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise source.error(
            f"is not laid out as {kind} are: {'.'.join(map(str, first['loc']))}: {first['msg']}"
        ) from error


def file_name(path: str) -> str:
    return path.replace("\\", "/").rsplit("/", 1)[-1]


def video_stem(name: str) -> str:
    """Return a name that is the same for a video's copies in other folders and formats."""
    path = PurePosixPath(folded(file_name(name)))
    # `case 1.2` has no extension.
    return path.stem if path.suffix[1:2].isalpha() else path.name
