"""Migration of params.yaml, from formats 1 and 2. The functions take plain mappings, or ruamel's with comments."""

from collections.abc import Iterator
from typing import Any

from surgest.migrations.phase_model import migrate_phases
from surgest.migrations.segmenter import FORMER_PROFILES, INPUT_KEYS, former_defaults, input_key

FORMAT_VERSION = 3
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
SEGMENTER_SECTIONS = ("segmenter", "tune.spaces.segmenter")
NO_PRIVACY_GATE = (
    "`promote.privacy_verdicts` is gone from params.yaml. A model that gives its cases away may now be promoted, but "
    "`surgest export` refuses it."
)
SET_BY_HAND = (
    "The segmenter keeps its settings, which params.yaml now spells out. A new workspace's segmenter chooses among "
    "more inputs by itself; for that, write `segmenter: {profile: standard}` alone."
)


def implied_format(pipeline: Any) -> int:
    """Return the format of a params.yaml that states none, given the content of the dvc.yaml beside it, or None.

    The releases of format 1 wrote a pipeline that has the stage `cohort`, and no `pipeline_version` among its `vars`.
    Format 2 went with the pipeline's version 2.
    """
    if not any(_mappings_at(pipeline, "stages.cohort")):
        return FORMAT_VERSION
    stated = [entry for entry in pipeline.get("vars") or () if isinstance(entry, dict) and "pipeline_version" in entry]
    if not stated:
        return 1
    return 2 if stated[0]["pipeline_version"] == 2 else FORMAT_VERSION


def migrated_params(document: Any) -> Any:
    """Return the content of a params.yaml of an earlier format in today's. The given one is not changed."""
    migrate_params(document := _unshared(document), document["format_version"])
    return document


def migrate_params(document: Any, version: int) -> list[str]:
    """Change the content of a params.yaml of this format so that it means the same today. Return notes for its user.

    Raise a ValueError if it has a key under both its names.
    """
    notes = [*(_from_format_1(document) if version < 2 else ()), *_from_format_2(document)]
    _insert(document, _place(document, "format_version"), "format_version", FORMAT_VERSION)
    return notes


def _from_format_1(document: Any) -> list[str]:
    for path in SEGMENTER_SECTIONS:
        for section in _mappings_at(document, path):
            rename_segmenter_keys(section)
    for dotted, value in FORMER_DEFAULTS.items():
        parent, _, key = dotted.rpartition(".")
        if isinstance(section := document.setdefault(parent, {}) if parent else document, dict) and key not in section:
            _insert(section, 0 if parent else len(section), key, _unshared(value))
    gates = [section.pop("privacy_verdicts", None) for section in _mappings_at(document, "promote")]
    return [NO_PRIVACY_GATE for gate in gates if gate is not None]


def _from_format_2(document: Any) -> list[str]:
    document.setdefault("segmenter", {})
    spelled_out = [spell_out_segmenter(section, "standard") for section in _mappings_at(document, "segmenter")]
    for space in _mappings_at(document, "tune.spaces.segmenter"):
        rename_input_keys(space)
    of_phases = [note for phases in _mappings_at(document, "phases") for note in migrate_phases(phases)]
    return [SET_BY_HAND] * any(spelled_out) + of_phases


def spell_out_segmenter(settings: Any, usual_profile: str) -> bool:
    """Write what a segmenter's former profile implied into its settings, and return whether that profile has gone."""
    profile = str(settings.get("profile", usual_profile))
    defaults = former_defaults(settings, profile)
    for key in INPUT_KEYS:
        settings.pop(key, None)
    _fill(settings, defaults)
    if profile in FORMER_PROFILES:
        _insert(settings, 0, "profile", "standard")
    return profile in FORMER_PROFILES


def rename_input_keys(dotted: Any) -> None:
    """Give today's names to the keys of single inputs in a search's space or changes."""
    for key in list(dotted) if isinstance(dotted, dict) else ():
        if isinstance(key, str) and input_key(key) != key:
            rename_key(dotted, key, input_key(key))


def _fill(mapping: Any, defaults: dict[str, Any]) -> None:
    """Add the nested defaults that a mapping lacks. They go first, since comments cling to its last key."""
    for key, value in reversed(defaults.items()):
        if key not in mapping:
            _insert(mapping, 0, key, _unshared(value))
        elif isinstance(value, dict) and isinstance(mapping[key], dict):
            _fill(mapping[key], value)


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
