"""The parts of params.yaml that describe a cohort."""

from typing import Annotated, Literal

from pydantic import Field

from surgest.storage.schema import Settings


class SiteSettings(Settings):
    aliases: dict[str, str] = {}


class SplitSettings(Settings):
    # A column of the case table. Cases that share its value, or a patient or a video, share a fold.
    by: str = "surgeon"
    folds: Annotated[int, Field(ge=2)] | Literal["each"] = 4
    validation_share: float = Field(0.1, gt=0, le=0.5)
    # The style model is tried on surgeons whom it knows, so its folds cut across them: by this column, if set.
    style_by: str | None = None
    style_folds: int = Field(5, ge=2)
