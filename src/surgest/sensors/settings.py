"""The `sensors` section of params.yaml."""

from typing import Annotated, Literal

from pydantic import AfterValidator

from surgest.sensors.channels import channel_of
from surgest.storage.schema import Settings

LengthUnit = Literal["m", "cm", "mm"]


class SensorTableSettings(Settings):
    # The channels to use. Empty takes every one that varies in at least half of the cohort's tables.
    channels: tuple[Annotated[str, AfterValidator(lambda header: channel_of(header).name)], ...] = ()
    # The unit of positions and velocities whose header states none.
    length_unit: LengthUnit = "m"
