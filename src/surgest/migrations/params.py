"""Migration of params.yaml, from format 1 to 2. The functions take plain mappings, or ruamel's with their comments."""

from collections.abc import Iterator
from typing import Any

FORMAT_VERSION = 2
# What these keys meant in format 1 if they were left out.
FORMER_DEFAULTS: dict[str, Any] = {
    "out_of_body": False,
    "sensors": None,
    "tracks": None,
    "segmenter.profile": "default",
    "outcome_model.models": ["linear", "boosting", "transformer"],
    "tune.spaces": {},
}
# The segmenter's renamed settings, each with the new last part of its dotted key.
SEGMENTER_KEYS = {"augmentation.ghost": "mixup", "decoding.looks": "emission_weight"}
SEGMENTER_SECTIONS = ("segmenter", "phases.model", "tune.spaces.segmenter")
NO_PRIVACY_GATE = (
    "`promote.privacy_verdicts` is gone from params.yaml. A model that gives its cases away may now be promoted, but "
    "`surgest export` refuses it."
)


def implied_format(pipeline: Any) -> int:
    """Return the format of a params.yaml that states none, given the content of the dvc.yaml beside it, or None.

    The releases of format 1 wrote a pipeline that has the stage `cohort`, and no `pipeline_version` among its `vars`.
    """
    if not any(_mappings_at(pipeline, "stages.cohort")):
        return FORMAT_VERSION
    is_versioned = any(isinstance(entry, dict) and "pipeline_version" in entry for entry in pipeline.get("vars") or ())
    return FORMAT_VERSION if is_versioned else 1


def migrated_params(document: Any) -> Any:
    """Return the content of a params.yaml of format 1 in today's format. The given one is not changed."""
    migrate_params(document := _unshared(document))
    return document


def migrate_params(document: Any) -> list[str]:
    """Change the content of a params.yaml of format 1 so that it means the same today, and return notes for its user.

    Raise a ValueError if it has a key under both its names.
    """
    for path in SEGMENTER_SECTIONS:
        for section in _mappings_at(document, path):
            rename_segmenter_keys(section)
    for dotted, value in FORMER_DEFAULTS.items():
        parent, _, key = dotted.rpartition(".")
        if isinstance(section := document.setdefault(parent, {}) if parent else document, dict) and key not in section:
            _insert(section, 0 if parent else len(section), key, _unshared(value))
    _insert(document, _place(document, "format_version"), "format_version", FORMAT_VERSION)
    gates = [section.pop("privacy_verdicts", None) for section in _mappings_at(document, "promote")]
    return [NO_PRIVACY_GATE for gate in gates if gate is not None]


def rename_segmenter_keys(settings: Any, prefix: str = "") -> None:
    """Give today's names to a segmenter's settings, or to a search's space or changes, whose keys are dotted."""
    for choice in settings if isinstance(settings, list) else ():
        rename_segmenter_keys(choice, prefix)
    for key, value in list(settings.items()) if isinstance(settings, dict) else ():
        if (path := f"{prefix}{key}") in SEGMENTER_KEYS:
            rename_key(settings, key, ".".join([*key.split(".")[:-1], SEGMENTER_KEYS[path]]))
        elif path != "decoding.method":
            rename_segmenter_keys(value, f"{path}.")
        elif value == "habits":
            settings[key] = "viterbi"
        elif isinstance(value, list) and "habits" in value:
            value[value.index("habits")] = "viterbi"


def rename_key(mapping: Any, old: str, new: str) -> None:
    """Rename a key, if the mapping has it. It keeps its place and its comments."""
    if old not in mapping:
        return
    if new in mapping:
        raise ValueError(f"{old!r} is an older name of {new!r}; give only one of them")
    comments = mapping.ca.items if hasattr(mapping, "ca") else {}
    if old in comments:
        comments[new] = comments.pop(old)
    _insert(mapping, _place(mapping, old), new, mapping.pop(old))


def _place(mapping: Any, key: str) -> int:
    return list(mapping).index(key) if key in mapping else 0


def _insert(mapping: Any, place: int, key: str, value: Any) -> None:
    if key not in mapping and hasattr(mapping, "insert"):
        mapping.insert(place, key, value)
    else:
        mapping[key] = value


def _mappings_at(document: Any, dotted: str) -> Iterator[Any]:
    """Yield the value of a dotted key, if the document has one and it is a mapping."""
    for key in dotted.split("."):
        document = document.get(key) if isinstance(document, dict) else None
    if isinstance(document, dict):
        yield document


def _unshared(value: Any) -> Any:
    """Return a deep copy in which no two places hold one object, as those of a YAML anchor do."""
    if isinstance(value, dict):
        return {key: _unshared(inner) for key, inner in value.items()}
    return [_unshared(inner) for inner in value] if isinstance(value, list) else value
