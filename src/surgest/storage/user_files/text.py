"""Users' files as bytes, text, JSON or XML, unpacked if need be, and within the limits."""

import gzip
import io
import zipfile
import zlib
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from bs4 import UnicodeDammit
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse
from pydantic_core import from_json

from surgest.core.errors import InputError
from surgest.core.limits import MAX_CELLS, MAX_DEPTH, MAX_DOCUMENT_BYTES, MAX_ROWS, MAX_TEXT_BYTES

ENCODINGS = ["utf-8", "windows-1252"]
GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
CVAT_MEMBER = "annotations.xml"


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            # A pipe states no size, so what is read is checked too.
            content = b"" if (size := path.stat().st_size) > MAX_TEXT_BYTES else file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    check_size(path, max(size, len(content)), MAX_TEXT_BYTES)
    return content


def as_text(content: bytes) -> str:
    return (UnicodeDammit(content, user_encodings=ENCODINGS).unicode_markup or "") if content else ""


def encoding_of(start: bytes) -> str:
    """Return the encoding of a file that is too large to be decoded at once, from its first bytes."""
    return UnicodeDammit(start, user_encodings=ENCODINGS).original_encoding or ENCODINGS[0]


def read_text(path: Path) -> str:
    return as_text(read_bytes(path))


def check_size(name: Path | str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{name}: holds more than {limit // 10**6} MB, which is the limit for its kind; split it up")


def check_cells(n_rows: int, n_cells: int, name: str) -> None:
    if n_rows > MAX_ROWS or n_cells > MAX_CELLS:
        raise InputError(f"{name}: has more than {MAX_ROWS:,} rows or {MAX_CELLS:,} cells, which is the limit")


def parse_json(text: str, name: str) -> Any:
    check_size(name, len(text), MAX_DOCUMENT_BYTES)
    try:
        return from_json(text)
    except ValueError as error:
        cause = f"nested more than {MAX_DEPTH} deep" if "recursion" in str(error) else error
        raise InputError(f"{name}: not readable as JSON ({cause})") from error


def parse_xml(text: str, name: str) -> Element:
    check_size(name, len(text), MAX_DOCUMENT_BYTES)
    depth = 0
    try:
        for event, _ in (parsing := iterparse(io.StringIO(text.lstrip()), ("start", "end"), forbid_dtd=True)):
            depth += 1 if event == "start" else -1
            if depth > MAX_DEPTH:
                raise InputError(f"{name}: not readable as XML (nested more than {MAX_DEPTH} deep)")
    except DefusedXmlException as error:
        raise InputError(f"{name}: has a DOCTYPE or entities, which are never expanded; take them out") from error
    except ParseError as error:
        raise InputError(f"{name}: not readable as XML ({error})") from error
    return parsing.root


def unpacked(content: bytes, name: str) -> bytes:
    """Return what a gzip file or CVAT's zip file holds. Any other content comes back as it is."""
    try:
        if content.startswith(GZIP):
            inner = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_DOCUMENT_BYTES + 1)
        elif content.startswith(ZIP) and CVAT_MEMBER in (archive := zipfile.ZipFile(io.BytesIO(content))).namelist():
            inner = archive.open(CVAT_MEMBER).read(MAX_DOCUMENT_BYTES + 1)
        else:
            return content
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{name}: not readable as a workbook or a compressed file ({error})") from error
    check_size(f"{name}, unpacked", len(inner), MAX_DOCUMENT_BYTES)
    return inner
