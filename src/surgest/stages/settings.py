"""Write down each recogniser's settings, and what is read of a video, so that other params rerun nothing.

dvc.yaml cannot name keys of params.yaml itself: DVC refuses one that the file lacks, and nearly all are optional. It
names those of data/params.json, which this stage fills with the user's values or else the defaults.
"""

import json
from pathlib import Path
from typing import Any

from surgest.recognition.registry import PHASES, RECOGNISERS, TRACKS
from surgest.storage.files import read_json, write_json
from surgest.workspace.analysis_settings import analysis_sections
from surgest.workspace.demo_settings import resolve_shortcuts, value_at
from surgest.workspace.params import read_yaml
from surgest.workspace.paths import Workspace
from surgest.workspace.start_from import bundle_hash

# The keys that dvc.yaml names, beside the analyses' own sections.
STAGE_KEYS = (
    *("seed", "rate_hz", "taxonomy", "sites", "outcomes", "covariates", "attributes", "skill", "split", "recogniser"),
    *("segmenter", "live", "paper_protocol", "features", "outcome_model", "style", "cards", "registry"),
    *("outcome_model.timelines", "outcome_model.keep_unfamiliar", "tune.in_repro", "tune.trials", "tune.spaces"),
)


def run(workspace: Workspace) -> None:
    for path, content in _files(workspace).items():
        write_json(path, content)


def are_current(workspace: Workspace) -> bool:
    """Return whether running this stage would change nothing."""
    return all(path.exists() and read_json(path) == content for path, content in _files(workspace).items())


def _stage_params(workspace: Workspace) -> dict[str, Any]:
    """Return the value of each key that dvc.yaml names: as params.yaml gives it, or else the default."""
    resolve_shortcuts(written := read_yaml(workspace.params_file), workspace.raw)
    # Through JSON, so that a key such as the label 1 is the text that the file will hold.
    given = json.loads(json.dumps(written, default=str))
    defaults, values = workspace.params.model_dump(mode="json"), dict[str, Any]()
    for key in (*STAGE_KEYS, *analysis_sections()):
        section, _, name = key.rpartition(".")
        (values.setdefault(section, {}) if section else values)[name] = value_at(given, key, value_at(defaults, key))
    return values


def _files(workspace: Workspace) -> dict[Path, Any]:
    """Return the content of each file that this stage writes, by its path."""
    params = workspace.params
    inputs = {
        name: [encoder.model_dump(mode="json") for encoder in encoders]
        for name, encoders in params.stored_inputs.items()
    }
    files: dict[Path, Any] = {workspace.inputs: inputs, workspace.stage_params: _stage_params(workspace)}
    for name in RECOGNISERS:
        section = params.method(name).model_dump(mode="json") if params.trains(name) else {}
        files[workspace.settings / name / "decoder.json"] = section.pop("decoder", None)
        start = bundle_hash(workspace, params.method(name).start_from) if section else None
        files[workspace.settings / name / "training.json"] = section | ({"bundle_hash": start} if start else {})
    files[workspace.settings / "outcome_bundle.json"] = bundle_hash(workspace, params.outcome_model.start_from)
    windows = params.model_dump(mode="json", include={"phases", "out_of_body"})
    files[workspace.settings / "windows.json"] = windows | {"trains": params.trains(PHASES)}
    records = params.model_dump(mode="json", include={"sensors", "tracks"})
    files[workspace.settings / "records.json"] = records | {"reads_sensors": params.reads_sensors}
    learning = params.model_dump(mode="json", include={"seed", "rate_hz", "taxonomy", "recogniser", "tracks"})
    files[workspace.settings / "tracks.json"] = learning if params.trains(TRACKS) else None
    return files
