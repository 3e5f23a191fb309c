"""The `sensors` section of params.yaml."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from surgest.core.columns import Column
from surgest.core.settings import Settings
from surgest.sensors.channels import METRES, RADIANS, SECONDS, channel_of, is_camera, positions, words

LengthUnit = Literal["m", "cm", "mm"]
TIME_OF_DAY = "time_of_day"


class SensorColumn(Column):
    # What it holds. `instrument` says whose reading a row is, and `status` whether a position was seen.
    role: Literal["time", "x", "y", "z", "channel", "instrument", "status", "ignore"]
    # For a time: s, ms, us, ns or time_of_day. For a coordinate: m, cm or mm. For a channel, also rad or deg.
    unit: str | None = None
    # Whose coordinate or status it is. `camera` gives no motion metrics.
    instrument: Annotated[str, AfterValidator(words)] = ""

    @model_validator(mode="after")
    def _fits_role(self) -> Self:
        by_role = {
            "time": [*SECONDS, TIME_OF_DAY],
            "channel": [*METRES, *RADIANS],
            **{axis: [*METRES] for axis in "xyz"},
        }
        if self.unit not in (None, *(units := by_role.get(self.role, []))):
            raise ValueError(f"the role {self.role} takes {'a unit of ' + ', '.join(units) if units else 'no unit'}")
        names = [f"{name}_{axis}" for name in (self.instrument, "other") for axis in "xyz"]
        if self.instrument and not is_camera(self.instrument) and [0, 1, 2] not in positions(names).values():
            raise ValueError(f"{self.instrument!r} reads as no instrument's name; use one such as left or tool1")
        return self


class SensorTableSettings(Settings):
    # The channels to use. Empty takes every one that varies in at least half of the cohort's tables.
    channels: tuple[Annotated[str, AfterValidator(lambda header: channel_of(header).name)], ...] = ()
    # The unit of positions and velocities whose header states none.
    length_unit: LengthUnit = "m"
    # What a column holds, by its header, where the header does not say.
    columns: dict[str, SensorColumn] = Field({}, exclude_if=lambda columns: not columns)
