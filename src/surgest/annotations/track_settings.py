"""The `tracks` section of params.yaml."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from surgest.core.columns import Column
from surgest.core.settings import Settings


class DetectionColumn(Column):
    # What it holds. `present` is 0 or no where the label is not in view. The roles from `x1` on are those of a box.
    role: Literal["time", "label", "score", "present", "ignore", "x1", "y1", "x2", "y2", "cx", "cy", "w", "h"]
    # The unit of a time.
    unit: Literal["s", "ms", "min", "frames"] | None = None


class TrackSettings(Settings):
    # The labels that a model learns from the cases that have them, and then finds in every case.
    learn: tuple[str, ...] = Field((), exclude_if=lambda labels: not labels)
    # From a label as a file has it, or from `tier: label`, to the name that its features get.
    aliases: dict[str, str] = {}
    # A detection with a lower score does not count.
    min_score: float = Field(0.5, ge=0, le=1)
    # A label that is lost for no longer than this has stayed in view.
    max_gap_s: NonNegativeFloat = 0.0
    # The picture's width in pixels, for the boxes of a case that has no video.
    picture_width: PositiveInt | None = None
    # The time between the frames that a detector looked at. Null goes by the steps between a table's rows.
    step_s: PositiveFloat | None = Field(None, exclude_if=lambda step_s: step_s is None)
    # What a column of detections holds, by its header, where the header does not say.
    columns: dict[str, DetectionColumn] = Field({}, exclude_if=lambda columns: not columns)
