"""The parts of params.yaml that describe a cohort."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from surgest.annotations.source import ReadingSettings
from surgest.core.names import folded
from surgest.core.settings import Settings
from surgest.sensors.settings import LengthUnit
from surgest.video.crop import Crop


class SiteSettings(ReadingSettings):
    # This site's own spellings of labels, such as {coag: g}.
    aliases: dict[str, str] = {}
    # The part of the picture to keep: `left`, `right`, `top`, `bottom`, or [x, y, width, height].
    crop: Crop | None = None
    # This site's unit, in place of `sensors.length_unit`.
    length_unit: LengthUnit | None = Field(None, exclude_if=lambda unit: unit is None)


def settings_of(sites: Mapping[str, SiteSettings], site: str) -> SiteSettings:
    return next((settings for name, settings in sites.items() if folded(name) == folded(site)), SiteSettings())


class SplitSettings(Settings):
    # A column of the case table. Cases that share its value, or a patient or a video, share a fold.
    by: str = "surgeon"
    # How many folds there are. `each` leaves out one value of `by` at a time.
    folds: Annotated[int, Field(ge=2)] | Literal["each"] = 4
    # The share of a fold's training cases on which the frame model stops early and fits its change points.
    validation_share: float = Field(0.1, gt=0, le=0.5)
    # A column whose values each stay in one of the style model's folds, which cut across surgeons.
    style_by: str | None = None
    # How many folds the style model has.
    style_folds: int = Field(5, ge=2)
