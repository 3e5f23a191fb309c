"""The `tracks` section of params.yaml."""

from pydantic import Field, NonNegativeFloat, PositiveInt

from surgest.core.settings import Settings


class TrackSettings(Settings):
    # From a label as a file has it, or from `tier: label`, to the name that its features get.
    aliases: dict[str, str] = {}
    # A detection with a lower score does not count.
    min_score: float = Field(0.5, ge=0, le=1)
    # A label that is lost for no longer than this has stayed in view.
    max_gap_s: NonNegativeFloat = 0.0
    # The picture's width in pixels, for the boxes of a case that has no video.
    picture_width: PositiveInt | None = None
