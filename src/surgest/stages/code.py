"""Hash the code that each stage runs. After a change to surgest, only stages whose hash changed rerun."""

from collections.abc import Callable
from functools import partial

from surgest.ops.code_hash import code_hash, source_hash
from surgest.recognition.registry import LIVE, METHODS, PHASES, RECOGNISERS
from surgest.stages.released import RELEASED_STAGES
from surgest.storage.hashing import hash_values
from surgest.workspace.paths import Workspace

STAGES = (
    *("cohort", "labels", "settings", "encode", "best_settings", "predict", "score", "live", "raters"),
    *("paper_protocol", "features", "outcome_model", "outcome_report", "live_ranges", "associations", "concordance"),
    *("style", "validation", "cards", "main_report", "registry"),
    *("phase_data", "phase_model", "phases", "phase_report"),
)
# Methods are imported by name, which a code hash does not follow. These stages may run any of them.
RUN_ANY_METHOD = (
    *("settings", "best_settings", "predict", "paper_protocol", "phase_report", "validation", "cards", "registry"),
)
ALL_SOURCE = "all_source"
RUN_ONE_METHOD = {LIVE: [LIVE], "phase_data": [PHASES], "phase_model": [PHASES], "phases": [PHASES]}


def run(workspace: Workspace) -> None:
    workspace.code.mkdir(parents=True, exist_ok=True)
    for name in {*STAGES, *RECOGNISERS, *RELEASED_STAGES}:
        (workspace.code / name).write_text(stage_hash(name))
    (workspace.code / ALL_SOURCE).write_text(source_hash())


def is_recorded(name: str, workspace: Workspace) -> bool:
    """Whether this installation has the stage's recorded code. Parsing takes a second, so the bytes are tried first."""
    hashes: dict[str, Callable[[], str]] = {ALL_SOURCE: source_hash, name: partial(stage_hash, name)}
    return any((path := workspace.code / key).is_file() and path.read_text() == own() for key, own in hashes.items())


def stage_hash(name: str) -> str:
    """`train` has one for each recogniser, under that one's name."""
    if name in RECOGNISERS:
        stages, methods = ["train"], [name]
    else:
        stages = list(RELEASED_STAGES.get(name, [name]))
        methods = list(METHODS) if stages[0] in RUN_ANY_METHOD else RUN_ONE_METHOD.get(name, [])
    modules = [*(f"surgest.stages.{each}" for each in stages), *(METHODS[each].module for each in methods)]
    return hash_values(*map(code_hash, modules))
