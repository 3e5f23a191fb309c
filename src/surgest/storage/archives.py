"""Annotation files that their programs save compressed."""

import gzip
import io
import zipfile
import zlib

from surgest.core.errors import InputError
from surgest.core.limits import MAX_DOCUMENT_BYTES
from surgest.storage.text import check_size
from surgest.storage.workbooks import ZIP

GZIP = b"\x1f\x8b"
CVAT_MEMBER = "annotations.xml"


def unpacked(content: bytes, name: str) -> bytes:
    """What a gzip file or CVAT's zip file holds. Any other content comes back as it is."""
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
