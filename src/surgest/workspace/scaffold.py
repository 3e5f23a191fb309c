"""Making a workspace, and putting a cohort into it."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from surgest.audits.settings import PrivacyAuditSettings, ScalingAuditSettings
from surgest.core.errors import InputError
from surgest.ops.dvc import has_committed_data
from surgest.ops.git import start_repository
from surgest.outcomes.settings import OutcomeModelSettings
from surgest.storage.scratch import scratch_folder
from surgest.workspace.params import Params, set_params
from surgest.workspace.paths import Workspace, mark_folder
from surgest.workspace.template import template_text
from surgest.workspace.upgrade import RECORD, record_templates

TEMPLATE_FILES = ["dvc.yaml", "params.yaml", "Makefile", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore"]
# The template's params are those of the simulated cohort, which trains briefly and downloads nothing.
FULL_TRAINING = {
    "segmenter.profile": "standard",
    "frame_model.profile": "default",
    "style.profile": "default",
    "outcome_model.repeats": OutcomeModelSettings().repeats,
    "audit_scaling.seeds": ScalingAuditSettings().seeds,
    "audit_privacy.reference_models": PrivacyAuditSettings().reference_models,
}
NO_COLUMNS: dict[str, Any] = {"outcomes": {}, "covariates": [], "attributes": [], "phases": None}
# With no hash yet: `dvc repro` adds one, and so versions the data without a `dvc add`.
POINTERS = {f"data/{name}.dvc": f"outs:\n- path: {name}\n  hash: md5\n" for name in ("raw", "corrections")}


def init_workspace(folder: Path | str) -> Path:
    """Make an empty workspace, with git and DVC set up. No existing file is overwritten."""
    workspace = Workspace(folder)
    root = workspace.root
    if (root / "dvc.yaml").exists():
        raise InputError(f"{root}: is a workspace already")
    if taken := [name for name in (*TEMPLATE_FILES, *POINTERS, RECORD) if (root / name).exists()]:
        raise InputError(f"{root}: already has {', '.join(taken)}; choose another folder")
    for place in (root / ".dvc", workspace.raw, workspace.models, workspace.report.parent):
        place.mkdir(parents=True, exist_ok=True)
    for name in TEMPLATE_FILES:
        (root / name).write_text(template_text(name), encoding="utf-8")
    for name, pointer in POINTERS.items():
        (root / name).write_text(pointer)
    mark_folder(workspace.corrections)
    set_params(workspace.params_file, NO_COLUMNS | FULL_TRAINING)
    record_templates(root)
    start_repository(root, [*TEMPLATE_FILES, *POINTERS, RECORD])
    return root


def fill_workspace(folder: Path | str, write_cohort: Callable[[Path], dict[str, Any]]) -> Path:
    """Have `write_cohort` fill data/raw and set the params it returns. A failure leaves no half cohort."""
    workspace = Workspace(folder)
    is_new = not (workspace.root / "dvc.yaml").exists()
    if workspace.raw.is_dir() and any(workspace.raw.iterdir()):
        raise InputError(f"{workspace.raw}: holds a cohort already, which is never overwritten; choose another folder")
    if not is_new:
        Params.read(workspace.params_file)
        if has_committed_data(workspace):
            raise InputError(f"{workspace.root}: has a cohort under version control; fetch it with `dvc pull`")
    # Under .surgest, so that git ignores whatever a killed run leaves.
    workspace.cache.mkdir(parents=True, exist_ok=True)
    with scratch_folder(workspace.cache) as scratch:
        draft = scratch / "raw"
        draft.mkdir()
        params = write_cohort(draft)
        if is_new:
            init_workspace(workspace.root)
        trains_briefly = Params.read(workspace.params_file).segmenter.profile == "quick"
        set_params(workspace.params_file, (FULL_TRAINING if trains_briefly else {}) | NO_COLUMNS | params)
        workspace.raw.mkdir(parents=True, exist_ok=True)
        mark_folder(workspace.corrections)
        # The case table comes last: it is what marks a cohort as present.
        for entry in sorted(draft.iterdir(), key=lambda path: path.name == "cases.csv"):
            shutil.move(entry, workspace.raw)
    return workspace.root
