"""The one error that bad input raises."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

MAX_FAULTS_OF_A_FILE = 100


class InputError(ValueError):
    """Something the user can mend. The command line prints it and exits with status 2."""


@dataclass(frozen=True)
class Fault:
    """One thing wrong in a user's file. Rows count from 1, as a spreadsheet shows them."""

    file: str
    row: int | None
    cause: str

    def __str__(self) -> str:
        place = self.file if self.row is None else f"{self.file}, row {self.row}"
        return f"{place}: {self.cause}"


def raise_faults(faults: Iterable[Fault]) -> None:
    """Raise one error that lists every fault by file and row; do nothing if there is none."""
    listed = sorted(set(faults), key=lambda fault: (fault.file, fault.row or 0, fault.cause))
    if len(listed) == 1:
        raise InputError(str(listed[0]))
    if listed:
        # So that one file's thousand faults do not hide another's one.
        lines = [f"{len(listed)} faults"]
        for file, faults_of_file in groupby(listed, key=lambda fault: fault.file):
            own = list(faults_of_file)
            lines += map(str, own[:MAX_FAULTS_OF_A_FILE])
            lines += [f"{file}: and {len(own) - MAX_FAULTS_OF_A_FILE} more"] if len(own) > MAX_FAULTS_OF_A_FILE else []
        raise InputError("\n  ".join(lines))
