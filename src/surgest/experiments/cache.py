"""Results of long jobs, kept in this machine's cache so that an interrupted run goes on where it stopped."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

from surgest.ops.code_hash import code_hash
from surgest.storage.checksums import read_checksummed, write_checksummed
from surgest.storage.hashing import hash_paths, hash_values
from surgest.workspace.paths import Workspace


def remembered(workspace: Workspace, job: str, key: object, compute: Callable[[], Any]) -> Any:
    """`key` is JSON, and must change with all that the result depends on."""
    return _kept(workspace.cache / job / hash_values(key), compute)


def training_basis(workspace: Workspace, model: str, data_hash: str) -> str:
    """Changes with all that the stage which trains this model depends on."""
    searched = hash_paths(workspace.best_settings(model))
    own = workspace.params.model_dump(include={"seed", "taxonomy"})
    return hash_values(data_hash, workspace.params.hash_of(model), searched, own, code_hash(f"surgest.stages.{model}"))


def trained_once(workspace: Workspace, key: object, folder: Path | None, train: Callable[[], Any]) -> Any:
    """Keep a job's result, and the folder that it writes, until its stage ends: DVC empties that at each start."""

    def with_files() -> tuple[Any, dict[Path, bytes]]:
        result = train()
        files = [path for path in folder.rglob("*") if path.is_file()] if folder else []
        return result, {path.relative_to(workspace.root): path.read_bytes() for path in files}

    result, files = _kept(workspace.checkpoints / hash_values(key), with_files)
    for path, content in files.items():
        (workspace.root / path).parent.mkdir(parents=True, exist_ok=True)
        (workspace.root / path).write_bytes(content)
    return result


def _kept(path: Path, compute: Callable[[], Any]) -> Any:
    if (content := read_checksummed(path)) is None:
        write_checksummed(path, content := pickle.dumps(compute()))
    return pickle.loads(content)
