"""Results of long jobs outside DVC's stages, kept so that an interrupted run goes on where it stopped."""

from collections.abc import Callable
from typing import Any

from surgest.storage.files import read_json, write_json
from surgest.storage.hashing import hash_values
from surgest.workspace import Workspace


def remembered(workspace: Workspace, job: str, key: object, compute: Callable[[], Any]) -> Any:
    """`key` must change with all that the result depends on. Both are JSON."""
    path = workspace.cache / job / f"{hash_values(key)}.json"
    if not path.exists():
        write_json(path, compute())
    return read_json(path)
