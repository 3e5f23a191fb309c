"""MultiBypass140's labels: JSON with a list of steps and one of phases, in milliseconds."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from surgest.errors import InputError
from surgest.storage.sheets import read_text
from surgest.timeline import Gesture, Timeline

TRACKS = ("steps", "phases")
# These lie over the phases proper.
OVERLAYS = ("out_of_body", "severe_index")


class _Segment(BaseModel):
    start: float
    end: float
    label_name: str


class _Labels(BaseModel):
    steps: list[_Segment] = []
    phases: list[_Segment] = []


def read_labels(path: Path, track: str) -> Timeline:
    try:
        segments = getattr(_Labels.model_validate_json(read_text(path)), track)
        return Timeline(
            Gesture(each.start / 1000, each.end / 1000, each.label_name)
            for each in segments
            if each.label_name not in OVERLAYS
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}: {' '.join([*map(str, first['loc']), first['msg']])}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
