"""Text tables that are too long to hold in memory, plain or gzipped."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

from surgest.core.errors import InputError
from surgest.core.limits import MAX_DETECTION_BYTES, MAX_DETECTION_ROWS, MAX_DOCUMENT_BYTES
from surgest.storage.user_files.sheets import DELIMITERS, Grid, records
from surgest.storage.user_files.text import ENCODINGS, GZIP, check_size
from surgest.storage.user_files.workbooks import is_workbook

BLOCK_BYTES = 4_000_000


def long_grids(path: Path) -> list[Grid] | None:
    """Return a grid for each delimiter, which reads from the disk, or None if the file is short or no text table."""
    try:
        encoding = _checked_encoding(path) if path.is_file() else None
    # The reader of whole files says what is wrong with it.
    except (OSError, EOFError, zlib.error):
        return None
    return (
        [Grid(str(path), "", each, partial(_rows, path, encoding, each)) for each in DELIMITERS] if encoding else None
    )


def _checked_encoding(path: Path) -> str | None:
    """Return a long table's encoding, from a quick pass that refuses one past the limits before any row is parsed."""
    size = feeds = returns = 0
    encoding, decoder = "utf-8-sig", codecs.getincrementaldecoder("utf-8")()
    with _opened(path) as file:
        while block := file.read(BLOCK_BYTES):
            if not size and block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                encoding = "utf-16"
            ends = block.count(b"\n"), block.count(b"\r")
            if (not size and is_workbook(block)) or (len(block) == BLOCK_BYTES and not any(ends)):
                return None
            size, feeds, returns = size + len(block), feeds + ends[0], returns + ends[1]
            check_size(path, size, MAX_DETECTION_BYTES)
            if max(feeds, returns) > MAX_DETECTION_ROWS:
                raise InputError(f"{path}: has more than {MAX_DETECTION_ROWS:,} rows, which is the limit; split it up")
            try:
                if encoding == "utf-8-sig":
                    decoder.decode(block)
            except UnicodeDecodeError:
                encoding = ENCODINGS[1]
    return encoding if size > MAX_DOCUMENT_BYTES else None


def _opened(path: Path) -> IO[bytes] | gzip.GzipFile:
    with path.open("rb") as file:
        is_packed = file.read(len(GZIP)) == GZIP
    return gzip.open(path) if is_packed else path.open("rb")


def _rows(path: Path, encoding: str, delimiter: str) -> Iterator[list[str]]:
    with io.TextIOWrapper(_opened(path), encoding, errors="replace", newline="") as lines:
        yield from records(lines, delimiter, str(path))
