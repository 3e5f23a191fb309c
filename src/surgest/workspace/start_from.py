"""The bundle that `start_from` names, and its recogniser."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from surgest.core.errors import InputError
from surgest.core.wording import listed
from surgest.recognition.method import Method
from surgest.recognition.recogniser import Recogniser
from surgest.recognition.registry import target_of
from surgest.storage.bundle_file import unpack_bundle
from surgest.storage.hashing import hash_file
from surgest.storage.scratch import scratch_folder, shown_as
from surgest.validation.development import Development
from surgest.validation.fingerprints import Fingerprints
from surgest.workspace.fingerprints import as_at_home, marks_of
from surgest.workspace.paths import Workspace, development_file, model_folders


def bundle_hash(workspace: Workspace, path: str | None) -> str | None:
    return hash_file(_located(workspace, path)) if path else None


@contextmanager
def unpacked(workspace: Workspace, path: str) -> Iterator[Path]:
    with scratch_folder(workspace.cache) as scratch, shown_as(scratch, path):
        unpack_bundle(_located(workspace, path), scratch)
        yield scratch


def inherited_fingerprints(workspace: Workspace, path: str | None, model: str) -> tuple[Fingerprints | None, ...]:
    """Return the fingerprints of the cases that trained a bundle's model, with None where it has no record."""
    if not path:
        return ()
    return record.lineage if (record := _development(workspace, path, model)) else (None,)


def _development(workspace: Workspace, path: str, model: str) -> Development | None:
    with unpacked(workspace, path) as folder:
        return Development.read(file) if (file := development_file(folder, model)).is_file() else None


def check_unseen(workspace: Workspace, path: str, model: str) -> None:
    """Raise an InputError if any of the workspace's cases trained the bundle's model."""
    record = _development(workspace, path, model)
    if record and (seen := as_at_home(workspace, record).trained_on(marks_of(workspace))):
        raise InputError(
            f"{path}: {listed(sorted(seen))} trained its {model}, so no figure here would be out of fold; "
            "take those cases out of the case table, or train without `start_from`"
        )


def starting_recogniser(workspace: Workspace, method: Method) -> Recogniser | None:
    """Return the recogniser that a method trains further, or None if it starts afresh."""
    if not method.start_from:
        return None
    with unpacked(workspace, method.start_from) as folder:
        folders = model_folders(folder, method.name)
        if not (folders[0] / "config.json").is_file():
            if method.may_start_afresh:
                return None
            raise InputError(f"{method.start_from}: holds no {method.name} to start from")
        start = method.load(*folders)
    ours, theirs = (
        {"taxonomy": list(each.taxonomy.gestures), "rate_hz": float(each.rate_hz), **architecture}
        for each, architecture in (
            (workspace.params.target(target_of(method.name)), method.architecture),
            (start.config, method.with_settings(start.config.settings).architecture),
        )
    )
    check_agreement(method.start_from, ours, theirs)
    check_unseen(workspace, method.start_from, method.name)
    return start


def check_agreement(bundle: str, ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> None:
    """Raise an InputError unless the workspace's settings and the bundle's, by dotted key, are the same."""
    if differences := [f"{key} is {theirs[key]}, not {ours[key]}" for key in ours if ours[key] != theirs[key]]:
        raise InputError(f"{bundle}: to start from it, params.yaml must agree with it. Its {'; '.join(differences)}")


def _located(workspace: Workspace, path: str) -> Path:
    if not (file := workspace.root / path).is_file():
        raise InputError(f"start_from: {path} is no file; name a bundle of `surgest export`, kept in data/raw")
    return file
