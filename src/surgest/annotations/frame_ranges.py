"""Files with a first frame, a last frame and a label on each line, both ends included."""

from pathlib import Path
from typing import NamedTuple

from surgest.errors import Fault, InputError, raise_faults
from surgest.storage.sheets import read_text
from surgest.timeline import Gesture, Timeline


class Counting(NamedTuple):
    first_frame: int
    frames_per_second: float


JIGSAWS = Counting(1, 30)
SAR_RARP50 = Counting(0, 60)


def read_frame_ranges(path: Path, counting: Counting) -> Timeline:
    origin, rate = counting
    gestures, faults = [], []
    for row, line in enumerate(read_text(path).splitlines(), start=1):
        match line.replace(",", " ").split():
            case []:
                continue
            case [first, last, label] if first.isdecimal() and last.isdecimal() and origin <= int(first) <= int(last):
                gestures.append(Gesture((int(first) - origin) / rate, (int(last) + 1 - origin) / rate, label))
            case _:
                faults.append(Fault(str(path), row, f"expected a first frame, a last frame and a label (got {line!r})"))
    raise_faults(faults)
    try:
        return Timeline(gestures)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
