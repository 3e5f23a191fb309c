"""MLflow's pages, behind the guard of the review page. They show weights, and each case's predictions."""

import os
from collections.abc import Callable
from pathlib import Path

from surgest.core.errors import InputError
from surgest.ops.tracking_store import connect, mlflow
from surgest.review.server import serve_guarded
from surgest.workspace.paths import Workspace


def serve_registry(folder: Path | str = ".", *, port: int = 0, announce: Callable[[str], None] = print) -> None:
    """Serve a workspace's runs and registered models until interrupted. `announce` is given the address."""
    workspace = Workspace(folder)
    if server := workspace.params.registry.tracking_uri:
        raise InputError(f"{workspace.params_file}: keeps the registry at {server}, which has pages of its own")
    connect(workspace)
    from mlflow.server import constants

    # `mlflow ui` hands these to its own server, which reads them on import.
    os.environ |= {
        constants.BACKEND_STORE_URI_ENV_VAR: mlflow.get_tracking_uri(),
        constants.REGISTRY_STORE_URI_ENV_VAR: mlflow.get_tracking_uri(),
        constants.ARTIFACT_ROOT_ENV_VAR: workspace.mlflow_artifacts.resolve().as_uri(),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    from mlflow.server.fastapi_app import app

    serve_guarded(app, workspace.mlflow_database.resolve(), port, announce)
