"""The bundle that `start_from` names, and its recogniser."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from surgest.core.errors import InputError
from surgest.core.wording import listed
from surgest.recognition.method import Method
from surgest.recognition.recogniser import Recogniser
from surgest.storage.bundle_file import unpack_bundle
from surgest.storage.hashing import hash_file
from surgest.storage.scratch import scratch_folder, shown_as
from surgest.validation.development import Development
from surgest.validation.fingerprints import Fingerprints
from surgest.workspace.exported import as_at_home
from surgest.workspace.fingerprints import marks_of
from surgest.workspace.paths import Workspace, development_file, model_folders


def bundle_hash(workspace: Workspace, path: str | None) -> str | None:
    return hash_file(_located(workspace, path)) if path else None


@contextmanager
def unpacked(workspace: Workspace, path: str) -> Iterator[Path]:
    with scratch_folder(workspace.cache) as scratch, shown_as(scratch, path):
        unpack_bundle(_located(workspace, path), scratch)
        yield scratch


def inherited_fingerprints(workspace: Workspace, path: str | None, model: str) -> tuple[Fingerprints | None, ...]:
    """Of the cases that trained the bundle's model. None stands for those of which it has no record."""
    if not path:
        return ()
    return record.lineage if (record := _development(workspace, path, model)) else (None,)


def _development(workspace: Workspace, path: str, model: str) -> Development | None:
    with unpacked(workspace, path) as folder:
        return Development.read(file) if (file := development_file(folder, model)).is_file() else None


def check_unseen(workspace: Workspace, path: str, model: str) -> None:
    record = _development(workspace, path, model)
    if record and (seen := as_at_home(workspace, record).trained_on(marks_of(workspace))):
        raise InputError(
            f"{path}: {listed(sorted(seen))} trained its {model}, so no figure here would be out of fold; "
            "take those cases out of the case table, or train without `start_from`"
        )


def starting_recogniser(workspace: Workspace, method: Method) -> Recogniser | None:
    """A live model starts afresh if the bundle has none."""
    if not method.start_from:
        return None
    with unpacked(workspace, method.start_from) as folder:
        folders = model_folders(folder, method.name)
        if not (folders[0] / "config.json").is_file():
            if method.may_start_afresh:
                return None
            raise InputError(f"{method.start_from}: holds no {method.name} to start from")
        start = method.load(*folders)
    own, theirs = (
        {"taxonomy": list(each.taxonomy.gestures), "rate_hz": float(each.rate_hz), **architecture}
        for each, architecture in (
            (workspace.params, method.architecture),
            (start.config, method.with_settings(start.config.settings).architecture),
        )
    )
    check_agreement(method.start_from, own, theirs)
    check_unseen(workspace, method.start_from, method.name)
    return start


def check_agreement(bundle: str, own: Mapping[str, Any], theirs: Mapping[str, Any]) -> None:
    """Both have settings by their keys in params.yaml."""
    if differences := [f"{key} is {theirs[key]}, not {own[key]}" for key in own if own[key] != theirs[key]]:
        raise InputError(f"{bundle}: to start from it, params.yaml must agree with it. Its {'; '.join(differences)}")


def _located(workspace: Workspace, path: str) -> Path:
    if not (file := workspace.root / path).is_file():
        raise InputError(f"start_from: {path} is no file; name a bundle of `surgest export`, kept in data/raw")
    return file
