"""What reproduces a study: its commit, data, models, seeds and packages."""

import platform
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, requires, version

from surgest.ops.dvc.files import raw_data_version
from surgest.ops.git import current_commit, has_uncommitted_changes
from surgest.ops.mlflow.registry import Registry
from surgest.promotion.candidates import candidates
from surgest.stats.results import Result
from surgest.storage.hashing import hash_file, hash_paths
from surgest.workspace.paths import Workspace


class ModelRecord(Result):
    """A final model's version in the registry, if it is registered, and the hashes of its files and its data."""

    version: int | None
    files_hash: str
    data_hash: str


class Provenance(Result):
    """The content of reproducibility.json."""

    format_version: int = 1
    commit: str | None
    uncommitted_changes: bool
    hashes: dict[str, str | None]
    models: dict[str, ModelRecord]
    seed: int
    packages: dict[str, str]


def provenance(workspace: Workspace) -> Provenance:
    registry, models = Registry(workspace), {}
    for candidate in candidates(workspace).values():
        versions, tags = registry.versions(candidate.run.name, identity=candidate.tags["identity"]), candidate.tags
        number = int(versions[0].version) if versions else None
        models[candidate.run.name] = ModelRecord(
            version=number, files_hash=tags["files_hash"], data_hash=tags["data_hash"]
        )
    return Provenance(
        commit=current_commit(workspace.root),
        uncommitted_changes=has_uncommitted_changes(workspace.root),
        hashes={
            "data/raw (DVC's MD5)": raw_data_version(workspace),
            "data/corrections": hash_paths(workspace.corrections),
            **{name: hash_file(workspace.root / name) for name in ("params.yaml", "dvc.lock")},
            "reports/metrics": hash_paths(workspace.reports / "metrics"),
        },
        models=models,
        seed=workspace.params.seed,
        packages={"Python": platform.python_version(), **_packages()},
    )


def _packages() -> dict[str, str]:
    needed = [line for line in requires("surgest") or () if "extra ==" not in line or "pipeline" in line]
    versions = {"surgest": version("surgest")}
    for name in sorted(re.split(r"[^\w.-]", line)[0] for line in needed):
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions
