"""Which champions belong together: an outcome model reads the features of one recogniser, in one taxonomy."""

from collections.abc import Mapping

from surgest.ops.mlflow.model_names import NAMES
from surgest.ops.mlflow.registry import Version
from surgest.recognition.registry import detector_of

OUTCOME = NAMES["outcome_model"]


def tied_to(outcome: Version | None, chosen: str) -> set[str]:
    """Return the outcome model, its recogniser and that one's detector. Without a recogniser, it takes `chosen`."""
    if not outcome:
        return set()
    recogniser = outcome.tags.get("recogniser", chosen)
    return {OUTCOME, NAMES[recogniser], NAMES[detector_of(recogniser)]}


def misfit(champions: Mapping[str, Version | None], chosen: str) -> str | None:
    """Return what would be wrong with these champions together, by registered name."""
    if not (outcome := champions.get(OUTCOME)):
        return None
    version = f"version {outcome.version} of {OUTCOME}"
    if "recogniser" in outcome.tags:
        recogniser = champions.get(name := NAMES[outcome.tags["recogniser"]])
        if not recogniser or recogniser.tags.get("files_hash") != outcome.tags["recogniser_hash"]:
            return f"{version} would be left without its own version of {name}"
    for other in filter(None, map(champions.get, sorted(tied_to(outcome, chosen)))):
        if other.tags.get("labels_hash") != outcome.tags.get("labels_hash"):
            return f"{version} has another taxonomy than version {other.version} of {other.name}"
    return None
