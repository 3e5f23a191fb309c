"""The parts of params.yaml that describe a cohort."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from surgest.annotations.source import ReadingSettings
from surgest.core.names import folded
from surgest.sensors.settings import LengthUnit
from surgest.storage.schema import Settings
from surgest.video.crop import Crop


class SiteSettings(ReadingSettings):
    aliases: dict[str, str] = {}
    crop: Crop | None = None
    # In place of `sensors.length_unit`.
    length_unit: LengthUnit | None = Field(None, exclude_if=lambda unit: unit is None)


def settings_of(sites: Mapping[str, SiteSettings], site: str) -> SiteSettings:
    return next((settings for name, settings in sites.items() if folded(name) == folded(site)), SiteSettings())


class SplitSettings(Settings):
    # A column of the case table. Cases that share its value, or a patient or a video, share a fold.
    by: str = "surgeon"
    folds: Annotated[int, Field(ge=2)] | Literal["each"] = 4
    validation_share: float = Field(0.1, gt=0, le=0.5)
    # The style model is tried on surgeons whom it knows, so its folds cut across them: by this column, if set.
    style_by: str | None = None
    style_folds: int = Field(5, ge=2)
