"""Writing the bundle with which another machine analyses videos."""

import logging
from pathlib import Path

from surgest.commands.analyze import open_models
from surgest.core.errors import InputError
from surgest.inference.export import developments, write_bundle
from surgest.ops.mlflow.model_names import NAMES
from surgest.ops.mlflow.registry import Registry
from surgest.promotion.export_gate import cleared_for_export
from surgest.promotion.waivers import Waivers, read_waivers
from surgest.recognition.registry import FURTHER_TARGETS
from surgest.storage.scratch import scratch_folder, shown_as
from surgest.workspace.fingerprints import remember_exported
from surgest.workspace.paths import Workspace

logger = logging.getLogger(__name__)


def export_bundle(
    out: Path | str = "bundle.zip", *, model: Path | str | None = None, fingerprints: bool = False, waive: Waivers = ()
) -> Path:
    """Write one file with which `analyze_videos` runs on any machine.

    `model` is a workspace or an alias. The default is this folder's champions, or its latest models if it has none.
    With `fingerprints`, `validate_model` can tell the training videos, and so can anyone else who holds one.
    A model that is unaudited or leaks is refused, unless `waive` has a reason for the gate `privacy`. One that learned
    from a withdrawn case is always refused.
    """
    out, waiver = Path(out), read_waivers(waive, ["privacy"]).get("privacy")
    if out.exists():
        raise InputError(f"{out}: exists already; choose another name")
    if model is None:
        registry, deciding = Registry(workspace := Workspace(".")), (workspace.params.recogniser, "outcome_model")
        others = () if workspace.has_model(deciding[0]) else FURTHER_TARGETS
        model = "@champion" if any(registry.aliased(NAMES[name]) for name in (*deciding, *others)) else "."
        if model == ".":
            logger.warning("No recogniser has been promoted, so these are the latest models.")
    if Path(model).is_file():
        raise InputError(f"{model}: is a bundle already; copy it")
    with scratch_folder(out.parent) as scratch, shown_as(scratch / "models", model):
        models, home = open_models(model, scratch / "models"), Workspace(model if Path(model).is_dir() else ".")
        hashes = {name: models.hash_of(name) for name in models.names}
        write_bundle(models, out, cleared_for_export(hashes, home, waiver, models.config.versions), fingerprints)
        remember_exported(home, developments(models).values())
    if fingerprints:
        logger.warning("The bundle has fingerprints, by which whoever holds a video can tell if it trained the models.")
    return out
