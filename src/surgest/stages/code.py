"""Hash the code that each stage imports. After a change to surgest, only stages whose hash changed rerun."""

from pathlib import Path

from surgest.ops.code_hash import code_hash
from surgest.workspace.paths import Workspace

STAGES = (
    "cohort",
    "labels",
    "inputs",
    "encode",
    "best_settings",
    "frame_model",
    "predict",
    "change_points",
    "segmenter",
    "decode",
    "score",
    "live",
    "raters",
    "paper_protocol",
    "features",
    "outcome_model",
    "live_ranges",
    "associations",
    "concordance",
    "style",
    "cards",
    "report",
    "registry",
)


def run(workspace: Workspace) -> None:
    workspace.code.mkdir(parents=True, exist_ok=True)
    for stage in STAGES:
        hash_file_of(stage, workspace).write_text(code_hash(f"surgest.stages.{stage}"))


def hash_file_of(stage: str, workspace: Workspace) -> Path:
    return workspace.code / stage
