"""JIGSAWS transcriptions: `first last label`, in frames counted from 1, both ends included."""

from pathlib import Path

from surgest.errors import Fault, InputError, raise_faults
from surgest.storage.sheets import read_text
from surgest.timeline import Gesture, Timeline

FRAMES_PER_SECOND = 30


def read_transcription(path: Path) -> Timeline:
    gestures, faults = [], []
    for row, line in enumerate(read_text(path).splitlines(), start=1):
        match line.split():
            case []:
                continue
            case [first, last, label] if first.isdecimal() and last.isdecimal() and 1 <= int(first) <= int(last):
                gestures.append(Gesture((int(first) - 1) / FRAMES_PER_SECOND, int(last) / FRAMES_PER_SECOND, label))
            case _:
                faults.append(Fault(str(path), row, f"expected a first frame, a last frame and a label (got {line!r})"))
    raise_faults(faults)
    try:
        return Timeline(gestures)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
