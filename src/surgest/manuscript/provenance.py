"""What reproduces a study: its commit, data, models, seeds and packages."""

import platform
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, requires, version
from typing import Any

from surgest.ops.dvc.files import raw_data_version
from surgest.ops.git import current_commit, has_uncommitted_changes
from surgest.ops.mlflow.registry import Registry
from surgest.promotion.candidates import candidates
from surgest.storage.hashing import hash_file, hash_paths
from surgest.workspace.paths import Workspace


def provenance(workspace: Workspace) -> dict[str, Any]:
    registry, models = Registry(workspace), {}
    for candidate in candidates(workspace).values():
        found = registry.versions(candidate.run.name, identity=candidate.tags["identity"])
        models[candidate.run.name] = {
            "version": int(found[0].version) if found else None,
            **{key: candidate.tags[key] for key in ("files_hash", "data_hash")},
        }
    return {
        "commit": current_commit(workspace.root),
        "uncommitted_changes": has_uncommitted_changes(workspace.root),
        "hashes": {
            "data/raw (DVC's MD5)": raw_data_version(workspace),
            "data/corrections": hash_paths(workspace.corrections),
            **{name: hash_file(workspace.root / name) for name in ("params.yaml", "dvc.lock")},
            "reports/metrics": hash_paths(workspace.reports / "metrics"),
        },
        "models": models,
        "seed": workspace.params.seed,
        "packages": {"Python": platform.python_version(), **_packages()},
    }


def _packages() -> dict[str, str]:
    needed = [line for line in requires("surgest") or () if "extra ==" not in line or "pipeline" in line]
    versions = {"surgest": version("surgest")}
    for name in sorted(re.split(r"[^\w.-]", line)[0] for line in needed):
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions
