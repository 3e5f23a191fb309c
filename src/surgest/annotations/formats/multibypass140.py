"""MultiBypass140's labels: JSON with a list of steps and one of phases, in milliseconds."""

from pydantic import BaseModel, FiniteFloat

from surgest.annotations.formats.interface import Format
from surgest.annotations.marks import Mark, Marks, in_layout, table_of
from surgest.annotations.source import Source

TRACKS = ("steps", "phases")
# These lie over the phases proper.
OVERLAYS = ("out_of_body", "severe_index")


class _Segment(BaseModel):
    start: FiniteFloat
    end: FiniteFloat
    label_name: str


class _Labels(BaseModel):
    steps: list[_Segment] = []
    phases: list[_Segment] = []


def _has_tracks(source: Source) -> bool:
    return isinstance(source.json, dict) and any(track in source.json for track in TRACKS)


def read(source: Source) -> Marks:
    labels = in_layout(source, _Labels, source.json, "MultiBypass140's labels")
    marks = (
        Mark(
            number,
            segment.start / 1000,
            segment.end / 1000,
            segment.label_name,
            lane=segment.label_name if segment.label_name in OVERLAYS else track,
        )
        for track in TRACKS
        for number, segment in enumerate(getattr(labels, track), start=1)
    )
    return Marks(table_of(marks))


FORMAT = Format("MultiBypass140", {"json": _has_tracks}, read)
