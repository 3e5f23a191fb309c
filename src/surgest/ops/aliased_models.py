"""The registered models that bear one alias, fetched to analyse with."""

import json
from pathlib import Path

from surgest.core.errors import InputError
from surgest.ops.model_names import NAMES
from surgest.ops.registry import Registry, warn_of_withdrawal
from surgest.recognition.registry import LIVE, judge_of
from surgest.workspace.bundle import BundleConfig, Models
from surgest.workspace.paths import Workspace


def aliased_models(workspace: Workspace, alias: str, folder: Path) -> Models:
    registry = Registry(workspace)
    outcome = registry.aliased(NAMES["outcome_model"], alias)
    # An outcome model names the recogniser that made its features.
    recogniser = (outcome and outcome.tags.get("recogniser")) or workspace.params.recogniser
    versions = [outcome] if outcome else []
    if not (own := registry.aliased(name := NAMES[recogniser], alias)):
        raise InputError(f"{alias!r} is no file or folder, nor an alias of {name}; `surgest promote` sets champion")
    others = {judge_of(recogniser), LIVE} - {recogniser}
    versions += [*filter(None, (registry.aliased(NAMES[each], alias) for each in sorted(others))), own]
    # A site keeps the crop that the recogniser learned with; one that is new since has today's.
    crops = BundleConfig.of(workspace.params).crops | json.loads(own.tags.get("crops", "{}"))
    for version in versions:
        warn_of_withdrawal(version)
        registry.download(version, folder)
    config = BundleConfig(recogniser=recogniser, crops=crops, versions={each.name: each.version for each in versions})
    return Models(folder, config, f"@{alias}", "promote them together").checked()
