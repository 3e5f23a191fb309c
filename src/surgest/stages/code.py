"""Make stages rerun when their code changes, wherever surgest is installed.

This stage's outputs are links to the installed source files, and a hash for each stage of the code it
imports. When a source file changes, DVC sees a changed output and runs this stage again; then only the
stages whose hash changed follow.
"""

import shutil
from pathlib import Path

from surgest.ops.code_hash import PACKAGE, TEMPLATES, code_hash
from surgest.workspace import Workspace

STAGES = (
    "cohort",
    "labels",
    "encode",
    "frame_model",
    "predict",
    "change_points",
    "score",
    "paper_protocol",
    "features",
    "outcome_model",
    "report",
    "registry",
)


def run(workspace: Workspace) -> None:
    shutil.rmtree(workspace.code, ignore_errors=True)
    links = workspace.code / "source"
    links.mkdir(parents=True)
    for source in (*PACKAGE.rglob("*.py"), *(PACKAGE / TEMPLATES).iterdir()):
        (links / ".".join(source.relative_to(PACKAGE).parts)).symlink_to(source)
    for stage in STAGES:
        hash_file_of(stage, workspace).write_text(code_hash(f"surgest.stages.{stage}"))


def hash_file_of(stage: str, workspace: Workspace) -> Path:
    return workspace.code / stage
