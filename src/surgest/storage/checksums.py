"""Cache entries that carry their own hash, so that a damaged one is made again and never believed."""

import hashlib
from pathlib import Path

from surgest.storage.files import atomic_write

DIGEST_BYTES = 32


def write_checksummed(path: Path, content: bytes) -> None:
    with atomic_write(path) as partial, partial.open("wb") as file:
        file.writelines([hashlib.sha256(content).digest(), content])


def read_checksummed(path: Path) -> bytes | None:
    """Return an entry's content, or None if it is missing or damaged."""
    if not path.exists():
        return None
    with path.open("rb") as file:
        digest, content = file.read(DIGEST_BYTES), file.read()
    return content if hashlib.sha256(content).digest() == digest else None
