"""What an audit was made of, so that one of other data, models or settings is not taken for current."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surgest.ops.dvc.files import raw_data_version
from surgest.storage.files import read_json, write_json
from surgest.storage.hashing import hash_paths, hash_values
from surgest.workspace.installation import source_hash
from surgest.workspace.params import MODELS
from surgest.workspace.paths import Workspace, model_folders

if TYPE_CHECKING:
    from surgest.rendering.report import Report

AUDITS = ("scaling", "sites", "fairness", "privacy", "epsilon")
NO_AUDIT_READS = {"compute", "registry", "promote", "export", "tune", "cards", "compare", "ablation", "paper_protocol"}
# base.html has the place for the notice.
NOTICE_PLACE, OUT_OF_DATE = (
    "<!-- current -->",
    '<p class="notice"><strong>Out of date.</strong> The data or the models have changed: run this audit again.</p>',
)


def audit_stamp(workspace: Workspace, name: str) -> dict[str, Any]:
    others = {f"audit_{each}" for each in AUDITS} - {"audit_privacy" if name == "epsilon" else f"audit_{name}"}
    params = workspace.params.model_dump(mode="json", exclude=NO_AUDIT_READS | others)
    return _subject(workspace) | {"method_hash": hash_values(params, source_hash())}


def write_audit(workspace: Workspace, name: str, report: "Report") -> None:
    """The receipt comes last. Git does not track it, so figures that git restores do not pass for the page's."""
    report.write(workspace.reports, name)
    write_json(_receipt(workspace, name), {"files_hash": _files_hash(workspace, name)})


def current_audit(workspace: Workspace, name: str) -> dict[str, Any] | None:
    """Its figures, if running it again would give the same."""
    if not (figures := _read(workspace.metrics(name))):
        return None
    whole = _read(_receipt(workspace, name)).get("files_hash") == _files_hash(workspace, name)
    return figures if whole and audit_stamp(workspace, name).items() <= figures.items() else None


def mark_outdated_audits(workspace: Workspace) -> None:
    subject = _subject(workspace)
    for name in AUDITS:
        if (figures := _read(workspace.metrics(name))) and not subject.items() <= figures.items():
            write_json(workspace.metrics(name), figures | {"out_of_date": True})
            page = workspace.reports / f"{name}.html"
            page.write_text(page.read_text(encoding="utf-8").replace(NOTICE_PLACE, OUT_OF_DATE), encoding="utf-8")


def _subject(workspace: Workspace) -> dict[str, Any]:
    folders = [
        folder for name in filter(workspace.params.trains, MODELS) for folder in model_folders(workspace.models, name)
    ]
    return {"data_version": raw_data_version(workspace), "models_hash": hash_paths(*folders)}


def _files_hash(workspace: Workspace, name: str) -> str:
    tables = sorted((workspace.reports / name).glob("*.csv"))
    return hash_paths(workspace.metrics(name), workspace.reports / f"{name}.html", *tables)


def _receipt(workspace: Workspace, name: str) -> Path:
    return workspace.reports / name / "receipt.json"


def _read(path: Path) -> dict[str, Any]:
    with suppress(FileNotFoundError, ValueError):
        return read_json(path)
    return {}
