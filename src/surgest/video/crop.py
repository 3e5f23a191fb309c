"""The part of a picture that shows the operation: inside black borders, or one eye of a stereo pair."""

from typing import Any, Self

from pydantic import NonNegativeFloat, PositiveFloat, model_validator

from surgest.core.errors import InputError
from surgest.core.settings import Settings

NAMED = {
    "left": (0, 0, 0.5, 1),
    "right": (0.5, 0, 0.5, 1),
    "top": (0, 0, 1, 0.5),
    "bottom": (0, 0.5, 1, 0.5),
    "whole": (0, 0, 1, 1),
}
MIN_SHARE = 0.1


class Crop(Settings):
    """A rectangle from the top left of the picture on display: in pixels, or in shares where no value is above 1."""

    # The left edge, in pixels or as a share of the picture.
    x: NonNegativeFloat = 0
    # The top edge.
    y: NonNegativeFloat = 0
    # The width of the part that is kept.
    width: PositiveFloat
    # The height of the part that is kept.
    height: PositiveFloat

    def in_shares(self, width: int, height: int, min_share: float = MIN_SHARE) -> "Crop":
        across, down = (width, height) if self.width > 1 else (1, 1)
        x, y, wide, high = self.x / across, self.y / down, self.width / across, self.height / down
        if max(x + wide, y + high) > 1 + 1e-9 or min(wide, high) < min_share:
            raise InputError(
                f"the {'crop' if min_share else 'region'} {self.x:g},{self.y:g},{self.width:g},{self.height:g} "
                f"must lie inside the picture of {width}x{height}"
                + (f", and keep at least {min_share:g} of its width and height" if min_share else "")
            )
        return Crop(x=x, y=y, width=wide, height=high)

    @model_validator(mode="before")
    @classmethod
    def _expand_short_forms(cls, given: Any) -> Any:
        values = NAMED.get(given.lower(), given.split(",")) if isinstance(given, str) else given
        if not isinstance(values, list | tuple):
            return given
        if len(values) != len(cls.model_fields):
            raise ValueError(f"a crop is x,y,width,height, or one of {', '.join(NAMED)} (got {given!r})")
        return dict(zip(cls.model_fields, values, strict=True))

    @model_validator(mode="after")
    def _check_one_unit(self) -> Self:
        values = (self.x, self.y, self.width, self.height)
        if max(values) > 1 and (min(self.width, self.height) <= 1 or any(value % 1 for value in values)):
            raise ValueError("give a crop in whole pixels, or in shares from 0 to 1, but not in both")
        return self


WHOLE_PICTURE = Crop(width=1, height=1)
