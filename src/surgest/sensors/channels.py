"""What a channel's header says: its name, its unit, and the instrument that it belongs to."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from surgest.core.names import folded

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
RADIANS = {"rad": 1.0, "radians": 1.0, "deg": math.pi / 180, "degrees": math.pi / 180}
SECONDS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "msec": 1e-3, "milliseconds": 1e-3, "us": 1e-6, "ns": 1e-9}

_UNIT = re.compile(rf"(?P<name>.+?)_(?P<unit>{'|'.join([*METRES, *RADIANS])})(_s|_per_s)?")
_TIME = re.compile(rf"(?:t|time|time_?stamp|elapsed(?:_time)?)(?:_?(?:in_)?({'|'.join(SECONDS)}))?|(seconds)")
_COORDINATE = re.compile(
    r"(?:(?P<instrument>.+?)_)??(?:(?:pos|position|tip)_)?(?P<rate>v|vel_|velocity_)?(?P<axis>[xyz])"
)
# Three channels with one of these in their name are a vector, but no position.
_NO_POSITION = re.compile(
    r"(^|_)(f|force|torque|moment|acc\w*|gyro\w*|mag\w*|rot\w*|ori\w*|quat\w*|q|w|ang\w*|euler)(_|$)"
)
DEFAULT_INSTRUMENT, CAMERAS = "instrument", ("camera", "endoscope", "scope", "ecm")


class Channel(NamedTuple):
    name: str
    # The factor that brings its values to metres or radians, if the header states a unit.
    factor: float | None


def channel_of(header: str) -> Channel:
    """Return the channel that a header names. `Left X (mm)` and `left_x_mm` are both `left_x`."""
    name = _words(header)
    if match := _UNIT.fullmatch(name):
        return Channel(match["name"], (METRES | RADIANS)[match["unit"]])
    return Channel(name, None)


def is_time(header: str) -> bool:
    return bool(_TIME.fullmatch(_words(header)))


def time_factor(header: str) -> float | None:
    """Return the factor that brings a time column to seconds, or None if its header states no unit."""
    match = _TIME.fullmatch(_words(header))
    return SECONDS.get(match[1] or match[2]) if match else None


def is_length(name: str) -> bool:
    """Return whether a channel is a coordinate of a position or of a velocity."""
    return bool(_COORDINATE.fullmatch(name)) and not _NO_POSITION.search(name)


def positions(channels: Sequence[str]) -> dict[str, list[int]]:
    """Return the columns of each instrument's x, y and z, by its name. The camera is no instrument."""
    columns: dict[str, dict[str, int]] = {}
    for column, name in enumerate(channels):
        if is_length(name) and (match := _COORDINATE.fullmatch(name)) and not match["rate"]:
            columns.setdefault(match["instrument"] or DEFAULT_INSTRUMENT, {})[match["axis"]] = column
    return {
        name: [axes[axis] for axis in "xyz"]
        for name, axes in sorted(columns.items())
        if len(axes) == 3 and name not in CAMERAS
    }


def _words(header: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", folded(header).replace("°", " deg")))
