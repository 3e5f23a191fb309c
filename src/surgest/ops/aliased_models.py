"""The registered models that bear one alias, fetched to analyse with."""

import json
from pathlib import Path

from surgest.core.errors import InputError
from surgest.ops.registry import NAMES, Registry, warn_of_withdrawal
from surgest.workspace.bundle import BundleConfig, Models
from surgest.workspace.paths import Workspace


def aliased_models(workspace: Workspace, alias: str, folder: Path) -> Models:
    registry = Registry(workspace)
    outcome = registry.aliased(NAMES["outcome_model"], alias)
    # An outcome model names the recogniser that made its features.
    recogniser = (outcome and outcome.tags.get("recogniser")) or workspace.params.recogniser
    versions = [outcome] if outcome else []
    for name in dict.fromkeys([NAMES["segmenter"], NAMES[recogniser]]):
        if not (version := registry.aliased(name, alias)):
            raise InputError(f"{alias!r} is no file or folder, nor an alias of {name}; `surgest promote` sets champion")
        versions.append(version)
    # A site keeps the crop that the recogniser learned with; one that is new since has today's.
    crops = BundleConfig.of(workspace.params).crops | json.loads(versions[-1].tags.get("crops", "{}"))
    for version in versions:
        warn_of_withdrawal(version)
        registry.download(version, folder)
    config = BundleConfig(recogniser=recogniser, crops=crops, versions={each.name: each.version for each in versions})
    return Models(folder, config, f"@{alias}", "promote them together").checked()
