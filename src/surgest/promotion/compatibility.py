"""Which champions belong together: an outcome model reads the features of one recogniser, in one taxonomy."""

from collections.abc import Mapping

from surgest.ops.mlflow.model_names import NAMES
from surgest.ops.mlflow.registry import Version
from surgest.recognition.registry import FURTHER_TARGETS, detector_of

OUTCOME = NAMES["outcome_model"]


def tied_to(outcome: Version | None, chosen: str) -> set[str]:
    """Return the outcome model and the models that make its features. Without a recogniser, it takes `chosen`."""
    return {*_of_gestures(outcome, chosen), *_further_hashes(outcome)} if outcome else set()


def _of_gestures(outcome: Version, chosen: str) -> set[str]:
    """Return the outcome model, its recogniser and that one's detector, which share a taxonomy."""
    recogniser = outcome.tags.get("recogniser", chosen)
    return {OUTCOME, NAMES[recogniser], NAMES[detector_of(recogniser)]}


def _further_hashes(outcome: Version) -> dict[str, str]:
    """Return the hash of any phase or track model that made an outcome model's features, by registered name."""
    return {NAMES[name]: made_by for name in FURTHER_TARGETS if (made_by := outcome.tags.get(f"{name}_hash"))}


def misfit(champions: Mapping[str, Version | None], chosen: str) -> str | None:
    """Return what would be wrong with these champions together, by registered name."""
    if not (outcome := champions.get(OUTCOME)):
        return None
    version = f"version {outcome.version} of {OUTCOME}"
    tags = outcome.tags
    made_by = {NAMES[tags["recogniser"]]: tags["recogniser_hash"]} if "recogniser" in tags else {}
    for name, files_hash in (made_by | _further_hashes(outcome)).items():
        if not (maker := champions.get(name)) or maker.tags.get("files_hash") != files_hash:
            return f"{version} would be left without its own version of {name}"
    for other in filter(None, map(champions.get, sorted(_of_gestures(outcome, chosen)))):
        if other.tags.get("labels_hash") != outcome.tags.get("labels_hash"):
            return f"{version} has another taxonomy than version {other.version} of {other.name}"
    return None
