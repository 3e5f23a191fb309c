"""Reading the registry: versions, their aliases, their files, and what each was trained and tried on."""

import logging
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from surgest.ops.mlflow.tracking_store import connect, mlflow
from surgest.storage.files import read_json
from surgest.storage.hashing import hash_values
from surgest.storage.scratch import scratch_folder
from surgest.workspace.paths import Workspace

logger = logging.getLogger(__name__)

CHAMPION = "champion"
WITHDRAWN = "withdrawn_cases"
# The folder of a run that holds what a validation needs, as `development_file` names it.
DEVELOPMENT = "development"
# In version 1, an outcome had the predictions of one partition, without their folds.
EVIDENCE_FORMAT_VERSION = 2
Version = Any


class Evidence(NamedTuple):
    """Two tables with a column `case`, which holds `case_key`s."""

    trained: pd.DataFrame
    out_of_fold: pd.DataFrame


def case_key(case_id: str) -> str:
    """Return the key that stands for a case's id in the registry. Whoever knows an id can still find its rows."""
    return hash_values("case", case_id)[:20]


def warn_of_withdrawal(version: Version | None) -> None:
    if version and WITHDRAWN in version.tags:
        logger.warning(
            "Version %s of %s learned from a case that has since been withdrawn.", version.version, version.name
        )


class Registry:
    def __init__(self, workspace: Workspace) -> None:
        self.experiment_id = connect(workspace)
        self.client, self.cache = mlflow.MlflowClient(), workspace.cache

    def versions(self, name: str, **tags: str) -> list[Version]:
        """Return a model's versions that have these tags, the oldest first."""
        conditions = " and ".join([f"name = '{name}'", *(f"tags.{key} = '{value}'" for key, value in tags.items())])
        return sorted(mlflow.search_model_versions(filter_string=conditions), key=lambda each: int(each.version))

    def aliased(self, name: str, alias: str = CHAMPION) -> Version | None:
        models = self.client.search_registered_models(f"name = '{name}'")
        number = models[0].aliases.get(alias) if models else None
        return self.client.get_model_version(name, number) if number else None

    def set_champion(self, name: str, number: int | None) -> None:
        if number is None:
            self.client.delete_registered_model_alias(name, CHAMPION)
        else:
            self.client.set_registered_model_alias(name, CHAMPION, str(number))

    def download(self, version: Version, folder: Path) -> None:
        """Copy a version's folders, such as `frame` and `change_points`, into `folder`."""
        with scratch_folder(self.cache) as scratch:
            whole = mlflow.artifacts.download_artifacts(
                f"models:/{version.name}/{version.version}", dst_path=str(scratch)
            )
            shutil.copytree(Path(whole, "artifacts"), folder, dirs_exist_ok=True)

    def download_attached(self, version: Version, name: str, folder: Path) -> None:
        """Copy what `attach` put under this name, if anything, into a folder of that name in `folder`."""
        if version.run_id and self.client.list_artifacts(version.run_id, name):
            self.client.download_artifacts(version.run_id, name, str(folder))

    def evidence(self, version: Version) -> Evidence | None:
        """Return what a version was trained and tried on, or None if surgest did not register it."""
        if not version.run_id or not self.client.list_artifacts(version.run_id, "evidence"):
            return None
        with scratch_folder(self.cache) as scratch:
            folder = Path(self.client.download_artifacts(version.run_id, "evidence", str(scratch)))
            return Evidence(*(pd.read_parquet(folder / f"{part}.parquet") for part in Evidence._fields))

    def filed_audit(self, name: str, number: int, audit: str) -> dict[str, Any] | None:
        """Return the figures of an audit that ran while this version was the workspace's, if one did."""
        run_id, path = self.client.get_model_version(name, str(number)).run_id, f"audits/{audit}.json"
        if not run_id or path not in [each.path for each in self.client.list_artifacts(run_id, "audits")]:
            return None
        with scratch_folder(self.cache) as scratch:
            return read_json(Path(self.client.download_artifacts(run_id, path, str(scratch))))

    def store_evidence(self, run_id: str, evidence: Evidence) -> None:
        with scratch_folder(self.cache) as scratch:
            for part, table in evidence._asdict().items():
                table.assign(format_version=EVIDENCE_FORMAT_VERSION).to_parquet(
                    Path(scratch, f"{part}.parquet"), index=False
                )
            self.client.log_artifacts(run_id, str(scratch), "evidence")

    def tag(self, version: Version, tags: Mapping[str, str]) -> None:
        for key, value in tags.items():
            self.client.set_model_version_tag(version.name, version.version, key, value)

    def attach(self, version: Version, files: Iterable[Path], folder: str) -> None:
        for file in files:
            self.client.log_artifact(version.run_id, str(file), folder)
