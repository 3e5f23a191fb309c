"""Running one stage in a workspace."""

import logging
import shutil
from collections.abc import Sequence
from importlib import import_module

from surgest.core.errors import InputError
from surgest.core.names import suggest
from surgest.experiments.audit_stamp import current_audit
from surgest.recognition.registry import RECOGNISERS, UNSEARCHED
from surgest.runtime.startup import garbage_collection_paused
from surgest.stages.code import STAGES, is_recorded
from surgest.stages.released import RELEASED_STAGES, run_released
from surgest.workspace.lock import only_run
from surgest.workspace.params import MODELS
from surgest.workspace.paths import Workspace

logger = logging.getLogger(__name__)

# Make or the review page runs these; `dvc repro` does not.
BY_MAKE = (
    *("ablation", "compare", "tune", "propose"),
    *("audit_scaling", "audit_sites", "audit_fairness", "audit_privacy", "audit_epsilon"),
)
SEARCHED = [name for name in MODELS if name not in UNSEARCHED]
# The models that a stage takes. `tune` takes several, and the others one.
ARGUMENTS = {
    "tune": [*SEARCHED, "recognisers"],
    "best_settings": SEARCHED,
    "train": list(RECOGNISERS),
    "predict": list(RECOGNISERS),
}


def run_stage(name: str, workspace: Workspace, models: Sequence[str] = ()) -> None:
    if not (released := name in RELEASED_STAGES and not models):
        _check_arguments(name, models)
    workspace = Workspace(workspace.root, stage=models[0] if name == "train" else name)
    with only_run(workspace, " ".join([name, *models]), without_dvc=name in BY_MAKE):
        if name not in ("link", "code", *BY_MAKE):
            _check_code(models[0] if name == "train" else name, workspace)
            _check_pipeline(workspace)
        if name.startswith("audit_") and current_audit(workspace, name.removeprefix("audit_")):
            logger.info("The %s audit is up to date.", name.removeprefix("audit_"))
            return
        if released:
            run_released(name, workspace)
        else:
            with garbage_collection_paused():
                stage = import_module(f"surgest.stages.{name}")
            stage.run(workspace, *models)
        # They are large, and only a stage that was stopped needs them.
        shutil.rmtree(workspace.checkpoints, ignore_errors=True)


def _check_arguments(name: str, models: Sequence[str]) -> None:
    if name not in ("link", "code", "train", *BY_MAKE, *STAGES):
        raise InputError(f"no stage {name!r}; {suggest(name, ('train', *STAGES, *BY_MAKE))}")
    if not (allowed := ARGUMENTS.get(name)):
        if models:
            raise InputError(f"`{name}` takes no model")
    elif not models or not set(models) <= set(allowed) or (len(models) > 1 and name != "tune"):
        raise InputError(f"`{name}` takes {'some' if name == 'tune' else 'one'} of {', '.join(allowed)}")


def _check_code(name: str, workspace: Workspace) -> None:
    if not is_recorded(name, workspace):
        # Going on would file this code's results under the hash of another installation's.
        shutil.rmtree(workspace.code, ignore_errors=True)
        workspace.installed.unlink(missing_ok=True)
        raise InputError("this is not the surgest that the workspace last ran with; run `dvc repro` again")


def _check_pipeline(workspace: Workspace) -> None:
    if (workspace.params.phases or workspace.params.out_of_body) and not workspace.pipeline_names("phase_data"):
        raise InputError("dvc.yaml is older than `phases` and `out_of_body` in params.yaml; run `surgest upgrade`")
    if missing := [name for name in workspace.params.recognisers if not workspace.pipeline_names(name)]:
        raise InputError(
            f"dvc.yaml is older than the recogniser {missing[0]}, and cannot train it; run `surgest upgrade`"
        )
