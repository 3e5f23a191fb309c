"""Writing files so that a killed run leaves either the whole file or none."""

import json
import math
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from surgest.storage.hashing import hash_values

MAX_NAME_LENGTH = 120


def file_name(name: str) -> str:
    stem = quote(name, safe="")
    return stem if len(stem) <= MAX_NAME_LENGTH else stem[:MAX_NAME_LENGTH] + hash_values(name)[:16]


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` if the block ends without error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    """Write strict JSON: an undefined figure is null."""
    with atomic_write(path) as partial:
        text = json.dumps(_nan_to_null(content), indent=2, ensure_ascii=False, allow_nan=False)
        partial.write_text(text + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _nan_to_null(content: Any) -> Any:
    if isinstance(content, dict):
        return {key: _nan_to_null(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_nan_to_null(value) for value in content]
    return None if isinstance(content, float) and math.isnan(content) else content
