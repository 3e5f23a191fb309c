"""Which champions belong together: an outcome model reads the features of one recogniser, in one taxonomy."""

from collections.abc import Mapping

from surgest.ops.registry import NAMES, Version

OUTCOME, SEGMENTER = NAMES["outcome_model"], NAMES["segmenter"]


def tied_to(outcome: Version | None) -> set[str]:
    """With itself. Whichever makes the timelines, the segmenter judges whether a video is familiar."""
    return {OUTCOME, SEGMENTER, NAMES[outcome.tags.get("recogniser", "segmenter")]} if outcome else set()


def misfit(champions: Mapping[str, Version | None]) -> str | None:
    """What would be wrong with these champions together, by registered name."""
    if not (outcome := champions.get(OUTCOME)):
        return None
    own = f"version {outcome.version} of {OUTCOME}"
    if "recogniser" in outcome.tags:
        recogniser = champions.get(name := NAMES[outcome.tags["recogniser"]])
        if not recogniser or recogniser.tags.get("files_hash") != outcome.tags["recogniser_hash"]:
            return f"{own} would be left without its own version of {name}"
    for other in filter(None, map(champions.get, sorted(tied_to(outcome)))):
        if other.tags.get("labels_hash") != outcome.tags.get("labels_hash"):
            return f"{own} has another taxonomy than version {other.version} of {other.name}"
    return None
