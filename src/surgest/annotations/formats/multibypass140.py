"""MultiBypass140's labels: JSON with a list of steps and one of phases, in milliseconds."""

from pydantic import BaseModel, FiniteFloat

from surgest.annotations.marks import Mark, Marks, table_of, validated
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


def read(source: Source) -> Marks:
    labels = validated(source, _Labels, source.json, "MultiBypass140's labels")
    marks = (
        Mark(
            number,
            each.start / 1000,
            each.end / 1000,
            each.label_name,
            lane=each.label_name if each.label_name in OVERLAYS else track,
        )
        for track in TRACKS
        for number, each in enumerate(getattr(labels, track), start=1)
    )
    return Marks(table_of(marks))
