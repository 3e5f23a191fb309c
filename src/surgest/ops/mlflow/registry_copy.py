"""A copy of the workspace's MLflow store, which DVC versions, pushes and pulls.

The store itself is not DVC's: going back to older data would then undo promotions, and a checkout would stop at one.
"""

import filecmp
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from surgest.storage.files import atomic_write
from surgest.workspace.paths import Workspace, mark_folder


def store_registry_copy(workspace: Workspace) -> None:
    """Bring the copy up to date. It stays empty if params.yaml names a server, which keeps its own data."""
    copy = workspace.registry_copy
    mark_folder(copy)
    if not workspace.params.registry.tracking_uri:
        _mirror(workspace.mlflow_artifacts, copy / workspace.mlflow_artifacts.name)
        copy_database(workspace.mlflow_database, copy / workspace.mlflow_database.name)


def restore_registry(workspace: Workspace) -> bool:
    """Put the copy in place of a missing store, as in a fresh clone, and return whether there was a copy."""
    database, artifacts = (
        workspace.registry_copy / each.name for each in (workspace.mlflow_database, workspace.mlflow_artifacts)
    )
    if not database.is_file():
        return False
    if artifacts.is_dir():
        shutil.copytree(artifacts, workspace.mlflow_artifacts, copy_function=shutil.copyfile, dirs_exist_ok=True)
    with atomic_write(workspace.mlflow_database) as partial:
        shutil.copyfile(database, partial)
    return True


def copy_database(source: Path, target: Path) -> None:
    """Copy a database by SQLite's own backup, which gives a whole state even while another process writes."""
    with (
        closing(sqlite3.connect(source)) as original,
        atomic_write(target) as partial,
        closing(sqlite3.connect(partial)) as copy,
    ):
        original.backup(copy)


def _mirror(source: Path, target: Path) -> None:
    """Make `target` hold the files of `source`. Unchanged ones are left alone, so that DVC does not hash them again."""
    wanted = {target / path.relative_to(source): path for path in source.rglob("*") if path.is_file()}
    for path in set(filter(Path.is_file, target.rglob("*"))).difference(wanted):
        path.unlink()
    for copy, original in wanted.items():
        if not (copy.is_file() and filecmp.cmp(original, copy)):
            with atomic_write(copy) as partial:
                shutil.copy2(original, partial)
