"""Which MLflow store a workspace uses: its own SQLite file, or the server that params.yaml names."""

import logging
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from surgest.core.errors import InputError
from surgest.migrations.workspace_files import stray_registry
from surgest.ops.mlflow.registry_copy import copy_database, restore_registry
from surgest.runtime.offline import stay_offline
from surgest.storage.scratch import scratch_folder
from surgest.workspace.paths import Workspace

stay_offline()

import mlflow  # noqa: E402
from sqlalchemy import make_url  # noqa: E402

__all__ = ["connect", "mlflow"]

logger = logging.getLogger(__name__)

EXPERIMENT = "surgest"
# Where MLflow keeps absolute paths.
LOCATION_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def connect(workspace: Workspace) -> str:
    """Point MLflow at the workspace's store, whatever the environment says, and return the experiment's id."""
    for inherited in ("MLFLOW_RUN_ID", "MLFLOW_EXPERIMENT_ID", "MLFLOW_EXPERIMENT_NAME", "MLFLOW_ACTIVE_MODEL_ID"):
        os.environ.pop(inherited, None)
    # It reports copies on this disk as downloads, which would alarm a user whose data must stay at home.
    os.environ["MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR"] = "false"
    # Left to itself, it waits for minutes on a server that is down.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
    logging.getLogger("mlflow").setLevel(logging.WARNING)
    server = workspace.params.registry.tracking_uri
    database = workspace.mlflow_database.resolve()
    if not server and (stray := stray_registry(database)):
        copy_database(stray, database)
        logger.warning("The registry was found in %s, and is now in the workspace. Delete that folder.", stray.parent)
    if not server and not (database.exists() and database.stat().st_size) and not restore_registry(workspace):
        _create(database, workspace.cache)
    uri = server or _sqlite(database)
    mlflow.set_tracking_uri(uri)
    mlflow.set_registry_uri(uri)
    artifacts = None if server else workspace.mlflow_artifacts.resolve().as_uri()
    try:
        experiment = mlflow.get_experiment_by_name(EXPERIMENT)
    except mlflow.MlflowException as error:
        raise InputError(f"MLflow's store at {server or database} cannot be used: {error.message[:300]}") from error
    if experiment is None:
        mlflow.create_experiment(EXPERIMENT, artifacts)
    elif experiment.lifecycle_stage == "deleted":
        mlflow.MlflowClient().restore_experiment(experiment.experiment_id)
    if experiment and artifacts and experiment.artifact_location != artifacts:
        _relocate(database, experiment.artifact_location, artifacts)
    return mlflow.set_experiment(EXPERIMENT).experiment_id


def _sqlite(database: Path) -> str:
    """Return a database's URI. SQLAlchemy decodes the path from version 2.1 on, and before that takes it as it is."""
    for uri in (f"sqlite:///{quote(str(database))}", f"sqlite:///{database}"):
        if make_url(uri).database == str(database):
            return uri
    raise InputError(f"{database}: SQLAlchemy cannot open this path; rename its folder, or install SQLAlchemy 2.1")


def _create(database: Path, cache: Path) -> None:
    """Create the database aside, since MLflow builds its tables in many steps, and cannot go on from the middle."""
    with scratch_folder(cache.resolve()) as scratch:
        draft = scratch / database.name
        mlflow.MlflowClient(_sqlite(draft), _sqlite(draft)).search_registered_models()
        copy_database(draft, database)


def _relocate(database: Path, old: str, new: str) -> None:
    """Follow a workspace that was moved or copied. MLflow has no call for this."""
    with closing(sqlite3.connect(database)) as connection, connection:
        for table, column in LOCATION_COLUMNS.items():
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column}, 1, length(:old)) = :old",
                {"old": old, "new": new},
            )
