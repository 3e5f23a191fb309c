"""Running one stage in a workspace."""

import logging
import shutil
from collections.abc import Sequence
from importlib import import_module

from surgest.core.errors import InputError
from surgest.core.names import suggest
from surgest.core.startup import garbage_collection_paused
from surgest.experiments.audit_stamp import current_audit
from surgest.ops.code_hash import code_hash
from surgest.ops.lock import only_run
from surgest.stages.code import STAGES, hash_file_of
from surgest.training.search_space import MODELS
from surgest.workspace.paths import Workspace

logger = logging.getLogger(__name__)

# Make runs these; `dvc repro` does not.
BY_MAKE = (
    *("ablation", "compare", "tune"),
    *("audit_scaling", "audit_sites", "audit_fairness", "audit_privacy", "audit_epsilon"),
)


def run_stage(name: str, workspace: Workspace, models: Sequence[str] = ()) -> None:
    if name not in ("link", "code", *BY_MAKE, *STAGES):
        raise InputError(f"no stage {name!r}; {suggest(name, STAGES + BY_MAKE)}")
    counts = {"tune": range(1, len(MODELS) + 1), "best_settings": [1]}.get(name, [0])
    if len(models) not in counts or not set(models) <= set(MODELS):
        raise InputError(f"`tune` takes some of {', '.join(MODELS)}, `best_settings` one, and other stages none")
    workspace = Workspace(workspace.root, stage=name)
    with only_run(workspace, name, without_dvc=name in BY_MAKE):
        if name in STAGES:
            _check_code(name, workspace)
        if name.startswith("audit_") and current_audit(workspace, name.removeprefix("audit_")):
            logger.info("The %s audit is up to date.", name.removeprefix("audit_"))
            return
        with garbage_collection_paused():
            stage = import_module(f"surgest.stages.{name}")
        stage.run(workspace, *models)
        # They are large, and only a stage that was stopped needs them.
        shutil.rmtree(workspace.checkpoints, ignore_errors=True)


def _check_code(name: str, workspace: Workspace) -> None:
    recorded = hash_file_of(name, workspace)
    if not recorded.is_file() or recorded.read_text() != code_hash(f"surgest.stages.{name}"):
        # Going on would file this code's results under the hash of another installation's.
        shutil.rmtree(workspace.code, ignore_errors=True)
        workspace.installed.unlink(missing_ok=True)
        raise InputError("this is not the surgest that the workspace last ran with; run `dvc repro` again")
