"""What a format of annotation files says of itself."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from surgest.annotations.formats.export import Export
from surgest.annotations.marks import Marks
from surgest.annotations.source import Source, Syntax


class Format(NamedTuple):
    # What messages call it.
    title: str
    # For each syntax that it comes in, what tells whether a file of that syntax is in this format.
    recognisers: Mapping[Syntax, Callable[[Source], object]]
    read: Callable[[Source], Marks]
    write: Callable[[Export], str] | None = None
