"""`dvc repro`, with each stage started by a fork server and with a line of progress for each."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module

from surgest.analyses.registry import ANALYSES, STAGES
from surgest.core.errors import InputError
from surgest.ops.dvc.files import dvc_command, is_outdated
from surgest.ops.dvc.progress import Progress, described_stages
from surgest.recognition.registry import METHODS, RECOGNISERS
from surgest.runtime import fork_server
from surgest.runtime.startup import garbage_collection_paused
from surgest.runtime.watchdog import watching_over
from surgest.workspace.demo_settings import is_simulated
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
        progress = Progress(workspace, _heavy_stages(workspace), partial(_forecast, workspace))
        environment = os.environ | admission | {fork_server.ADDRESS: listener.getsockname()}
        with subprocess.Popen(command, cwd=workspace.root, env=environment) as dvc, watching_over(dvc.pid), listener:
            fork_server.serve(listener, lambda: dvc.poll() is not None, preparations(), progress.start)
    if not dvc.returncode:
        progress.finish()
    return dvc.returncode


def _heavy_stages(workspace: Workspace) -> list[str]:
    """Return the stages whose time follows the cohort. A simulated cohort's are known well enough without a trial."""
    # The `settings` stage says what is wrong with the params.
    with suppress(InputError):
        if not is_simulated(workspace.raw):
            trained = filter(workspace.params.trains, METHODS)
            return ["encode", *(f"train {name}" if name in RECOGNISERS else name for name in trained)]
    return []


def _forecast(workspace: Workspace) -> dict[str, float] | None:
    """Return the stages' expected seconds, or None if a fault prevents it, which its own stage will report."""
    # A process that has run PyTorch cannot safely be forked, as this one is for each stage.
    command = [sys.executable, "-P", "-m", "surgest.experiments.run_cost"]
    done = subprocess.run(command, cwd=workspace.root, capture_output=True, text=True, check=False)
    return None if done.returncode else json.loads(done.stdout.splitlines()[-1])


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
