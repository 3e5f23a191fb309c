"""The registered models that bear one alias, fetched to analyse with."""

import json
import logging
from pathlib import Path

from surgest.core.errors import InputError
from surgest.inference.bundle import BundleConfig, Models
from surgest.ops.mlflow.model_names import NAMES
from surgest.ops.mlflow.registry import DEVELOPMENT, Registry, Version, warn_of_withdrawal
from surgest.recognition.registry import FURTHER_TARGETS, LIVE, detector_of
from surgest.workspace.paths import Workspace

logger = logging.getLogger(__name__)


def aliased_models(workspace: Workspace, alias: str, folder: Path) -> Models:
    """Download the registered models that bear an alias into a folder, and return them."""
    registry, params = Registry(workspace), workspace.params
    outcome = registry.aliased(NAMES["outcome_model"], alias)
    # An outcome model names the recogniser that made its features.
    made_by = outcome.tags.get("recogniser") if outcome and params.trains("outcome_model") else None
    recogniser = made_by or params.recogniser
    further = list(filter(params.trains, FURTHER_TARGETS))
    # A cohort with no gestures leads with another target's model.
    first = next((each for each in (recogniser, *further) if registry.versions(NAMES[each])), recogniser)
    if not (chosen := registry.aliased(name := NAMES[first], alias)):
        raise InputError(f"{alias!r} is no file or folder, nor an alias of {name}; `surgest promote` sets champion")
    companions = {"outcome_model", detector_of(recogniser), *further}
    # Promotion keeps these in step with the recogniser, and `checked` refuses them if they are not.
    in_step, versions = set(filter(params.trains, companions)), [chosen]
    for model in sorted({*companions, LIVE} - {first}):
        if not (version := registry.aliased(NAMES[model], alias)):
            continue
        if model not in in_step and not _belongs_with(chosen, version):
            logger.warning("%s@%s is left out, since it does not belong with %s.", version.name, alias, name)
        else:
            versions.append(version)
    # A site keeps the crop that the recogniser learned with; one that is new since has today's.
    crops = BundleConfig.of(params).model_dump()["crops"] | json.loads(chosen.tags.get("crops", "{}"))
    for version in versions:
        warn_of_withdrawal(version)
        registry.download(version, folder)
        registry.download_attached(version, DEVELOPMENT, folder)
    numbers = {each.name: each.version for each in versions}
    config = BundleConfig.parse(
        BundleConfig.of(params).model_dump() | {"recogniser": recogniser, "crops": crops, "versions": numbers}, alias
    )
    return Models(folder, config, f"@{alias}", "promote them together").checked()


def _belongs_with(recogniser: Version, other: Version) -> bool:
    """Return whether another model has the recogniser's crops and labels, and was made by no other recogniser."""
    alike = all(other.tags.get(key) == recogniser.tags.get(key) for key in ("crops", "labels_hash"))
    return alike and other.tags.get("recogniser_hash") in (None, recogniser.tags.get("files_hash"))
