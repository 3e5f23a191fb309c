"""MLflow's pages, behind the guard of the review page. They show weights, and each case's predictions."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from surgest.core.errors import InputError
from surgest.ops.mlflow.tracking_store import connect, mlflow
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
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
    }
    with warnings.catch_warnings(action="ignore"):
        from mlflow.server.fastapi_app import app

    async def without_assistant(scope: Scope, receive: Receive, send: Send) -> None:
        """Serve all but MLflow's assistant, which would pass the pages to a language model and has no switch."""
        await (Response(status_code=404) if "/mlflow/assistant" in scope["path"] else app)(scope, receive, send)

    serve_guarded(without_assistant, workspace.mlflow_database.resolve(), port, announce)
