"""`dvc repro`, with each stage started by a fork server and with a line of progress for each."""

import os
import subprocess
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module

from surgest.analyses.registry import ANALYSES, STAGES
from surgest.core.errors import InputError
from surgest.ops.dvc.files import dvc_command, is_outdated
from surgest.ops.dvc.progress import Progress, described_stages
from surgest.runtime import fork_server
from surgest.runtime.startup import garbage_collection_paused
from surgest.runtime.watchdog import watching_over
from surgest.workspace.lock import whole_run
from surgest.workspace.paths import Workspace
from surgest.workspace.template import TEMPLATE

# What the stages import only once they have work to do. Ray is not among them, since it reads its settings on import.
LATE_IMPORTS = (
    *("surgest.stages.runner", "great_expectations", "pyarrow.dataset", "surgest.experiments.training"),
    *("surgest.experiments.live_replay", "surgest.recognition.frame.recogniser", "torch._dynamo", "ruptures"),
    *("lightgbm", "sklearn.metrics"),
    *("surgest.experiments.style_study", "matplotlib.backends.backend_agg", "matplotlib.backends.backend_svg"),
    *("mlflow.store.tracking.sqlalchemy_store", "mlflow.store.model_registry.sqlalchemy_store", "mlflow.pyfunc"),
)


def run_pipeline(workspace: Workspace) -> int:
    """Run the pipeline, after upgrading an older workspace, and return DVC's exit status."""
    if not (workspace.root / "dvc.yaml").is_file():
        raise InputError(f"{workspace.root.absolute()}: is no workspace, since it has no dvc.yaml")
    # DVC takes its lock anew after each stage, and would give up if a `dvc status` had it just then.
    command = dvc_command("--wait-for-lock", "repro")
    with whole_run(workspace) as admission, fork_server.listening() as listener:
        if is_outdated(workspace):
            # Late, since it imports all of DVC.
            from surgest.ops.upgrade import upgrade_unasked

            upgrade_unasked(workspace)
        progress = Progress(workspace)
        environment = os.environ | admission | {fork_server.ADDRESS: listener.getsockname()}
        with subprocess.Popen(command, cwd=workspace.root, env=environment) as dvc, watching_over(dvc.pid), listener:
            fork_server.serve(listener, lambda: dvc.poll() is not None, preparations(), progress.start)
    if not dvc.returncode:
        progress.finish()
    return dvc.returncode


def preparations() -> list[Callable[[], object]]:
    """Return the fork server's imports, one by one, since a stage that asks for its fork waits for the end of one."""
    names = [command.split()[0] for command in described_stages(TEMPLATE / "dvc.yaml")]
    stages = [f"surgest.stages.{name}" for name in names if name not in STAGES]
    stages += [f"surgest.analyses.{name}.{module}" for name in ANALYSES for module in ("analysis", "computation")]
    return [partial(_import, module) for module in (*LATE_IMPORTS, *stages)]


def _import(module: str) -> None:
    # A stage that needs a broken module will report it.
    with suppress(ImportError), garbage_collection_paused():
        import_module(module)
