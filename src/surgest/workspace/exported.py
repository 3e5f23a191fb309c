"""The fingerprints that stayed at home when a bundle left, so that a workspace still knows its own models' cases."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from surgest.storage.files import file_name
from surgest.validation.development import Development
from surgest.workspace.paths import Workspace


def remember_exported(workspace: Workspace, records: Iterable[Development]) -> None:
    # A workspace that is read-only can still export.
    with suppress(OSError):
        for record in records:
            record.write(_path(workspace, record))


def as_at_home(workspace: Workspace, record: Development) -> Development:
    """Return a bundle's record, with its fingerprints if it was this workspace that exported the model."""
    return Development.read(path) if (path := _path(workspace, record)).is_file() else record


def _path(workspace: Workspace, record: Development) -> Path:
    return workspace.cache / "exported" / f"{file_name(record.model_hash)}.json"
