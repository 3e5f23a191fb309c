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
# Nor are these, which include the twists and wrenches of ROS and of the dVRK's topics.
_OTHER_VECTOR = re.compile(r"(^|_)(v|vel|velocity|velocities|speed|twist|cv|cf|wrench|jerk|omega|effort)(_|$)")
# Where no mark stands before the axis, as in `LeftAccX` and `Fx`, these say that it is no position.
_OTHER_UNMARKED = re.compile(r"vel|acc|force|torque|gyr|mag|rot|quat|ang|euler|(^|_|left|right)[afgmqrvw]\d*$")
_ARM = r"left|right|[pu]sm\d"
# And these say that it is one, as in `LeftX`, `x_left`, `X1` and NDI's `Tx`.
_UNMARKED = re.compile(
    rf"(?:pos(?:ition)?_?)?(?P<instrument>(?:{_ARM}|tool|instrument)?_?\d*?)_?(?:tip)?_?(?:pos(?:ition)?|t)?_?(?P<number>\d*)"
)
_CAMERA = r"(camera|cam|endoscope|laparoscope|scope|ecm)\d*"
# The words of a topic that do not say whose position it is.
_NEUTRAL = (
    r"dvrk|field|data|arm|tip|local|measured|setpoint|cp|pose|pos|position|cartesian|current|desired|transform"
    r"|translation|\d+"
)
# The surgeon's controls, a robot's set-up joints and what was commanded count only where no instrument is measured.
_INDIRECT = re.compile(r"(^|_)(mtm[lr]?\d?|master|suj|setpoint|servo|desired|commanded|goal|local)(_|$)")
_DOUBTFUL = re.compile(rf"(^|_)({_CAMERA}|ref|reference|patient|base|target|trocar|rcm|head|gaze|eye|marker\d*)(_|$)")
DEFAULT_INSTRUMENT = "instrument"


class Channel(NamedTuple):
    name: str
    # The factor that brings its values to metres or radians, if the header states a unit.
    factor: float | None


def channel_of(header: str) -> Channel:
    """Return the channel that a header names. `Left X (mm)` and `left_x_mm` are both `left_x`."""
    name = words(header)
    if match := _UNIT.fullmatch(name):
        return Channel(match["name"], (METRES | RADIANS)[match["unit"]])
    return Channel(name, None)


def is_time(header: str) -> bool:
    return bool(_TIME.fullmatch(words(header)))


def time_factor(header: str) -> float | None:
    """Return the factor that brings a time column to seconds, or None if its header states no unit."""
    match = _TIME.fullmatch(words(header))
    return SECONDS.get(match[1] or match[2]) if match else None


def is_length(name: str) -> bool:
    """Return whether a channel is a coordinate of a position or of a velocity."""
    return bool(_COORDINATE.fullmatch(name)) and not _NO_POSITION.search(name)


def is_camera(name: str) -> bool:
    telling = [word for word in name.split("_") if not re.fullmatch(_NEUTRAL, word)]
    return bool(telling) and all(re.fullmatch(_CAMERA, word) for word in telling)


def positions(channels: Sequence[str]) -> dict[str, list[int]]:
    """Return the columns of each instrument's x, y and z, by its name. The camera is no instrument."""
    named = {name: columns for name, columns in _vectors(channels) if name and not is_camera(name)}
    direct = {name: columns for name, columns in named.items() if not _INDIRECT.search(name)}
    return dict(sorted((direct or named).items()))


def doubtful_vectors(channels: Sequence[str]) -> list[list[int]]:
    """Return the columns of each x, y and z whose names leave open whether they are an instrument's position."""
    vectors, named = _vectors(channels), positions(channels)
    arms = {name: re.findall(rf"(?:^|_)({_ARM})(?=_|$)", name) for name in named}
    names = [name for name, _ in vectors]
    return [
        columns
        for name, columns in vectors
        if name is None
        or (name in named and (_DOUBTFUL.search(name) or names.count(name) > 1))
        # One arm has one position.
        or (arms.get(name) and list(arms.values()).count(arms[name]) > 1)
    ]


def _vectors(channels: Sequence[str]) -> list[tuple[str | None, list[int]]]:
    """Return the columns of every three channels that differ only in an x, a y and a z, each after whose they are.

    That is an instrument's name, or empty if they are no position, or None if their names do not say.
    """
    columns, vectors = {name: column for column, name in enumerate(channels)}, []
    for name in channels:
        for before, after in ((name[: x.start()], name[x.end() :]) for x in re.finditer("x", name)):
            if all(before + axis + after in columns for axis in "yz"):
                # Beside a force, `Tx` is a torque.
                is_torque = before.endswith("t") and f"{before[:-1]}fx{after}" in columns
                owner = "" if is_torque else _owner(name, "_".join(filter(None, (before.strip("_"), after.strip("_")))))
                vectors.append((owner, [columns[before + axis + after] for axis in "xyz"]))
    return vectors


def _owner(name: str, stem: str) -> str | None:
    """Return whose position a channel's x is, in the terms of `_vectors`. `stem` is its name without the x."""
    if _NO_POSITION.search(stem) or _OTHER_VECTOR.search(stem) or stem.endswith("value"):
        return ""
    if match := _COORDINATE.fullmatch(name):
        return match["instrument"] or DEFAULT_INSTRUMENT
    if match := _UNMARKED.fullmatch(stem):
        return (match["instrument"] + match["number"]).strip("_") or DEFAULT_INSTRUMENT
    if match := re.fullmatch("(.+?)(_t|_?pos|_?position)", stem):
        return "" if _OTHER_UNMARKED.search(match[1]) else match[1]
    return "" if _OTHER_UNMARKED.search(stem) or is_camera(stem) else None


def words(header: str) -> str:
    """Return a header's words in lower case, joined by underscores."""
    return "_".join(re.findall(r"[^\W_]+", folded(header).replace("°", " deg")))
