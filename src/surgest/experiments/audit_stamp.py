"""What an audit was made of, so that one of other data, models or settings is not taken for current."""

from contextlib import suppress
from typing import Any

from surgest.ops.code_hash import code_hash
from surgest.ops.dvc import raw_data_version
from surgest.storage.files import read_json, write_json
from surgest.storage.hashing import hash_paths, hash_values
from surgest.workspace.paths import Workspace

AUDITS = ("scaling", "sites", "fairness", "privacy", "epsilon")
NO_AUDIT_READS = {"compute", "registry", "promote", "tune", "cards", "compare", "ablation", "paper_protocol", "live"}
# The first stands in base.html.
CURRENT, OUT_OF_DATE = (
    "<!-- current -->",
    '<p class="notice"><strong>Out of date.</strong> The data or the models have changed: run this audit again.</p>',
)


def audit_stamp(workspace: Workspace, name: str) -> dict[str, Any]:
    others = {f"audit_{each}" for each in AUDITS} - {"audit_privacy" if name == "epsilon" else f"audit_{name}"}
    params = workspace.params.model_dump(mode="json", exclude=NO_AUDIT_READS | others)
    return _subject(workspace) | {"method_hash": hash_values(params, code_hash(f"surgest.stages.audit_{name}"))}


def current_audit(workspace: Workspace, name: str) -> dict[str, Any] | None:
    """Its figures, if running it again would give the same."""
    figures = _figures(workspace, name)
    whole = figures and (workspace.reports / name).is_dir() and (workspace.reports / f"{name}.html").exists()
    if whole and audit_stamp(workspace, name).items() <= figures.items() and not figures.get("out_of_date"):
        # Git restores the figures of an older commit, but not their page.
        return (
            figures if "{method_hash}{models_hash}{data_version}".format(**figures) in _page(workspace, name) else None
        )
    return None


def mark_outdated_audits(workspace: Workspace) -> None:
    subject = _subject(workspace)
    for name in AUDITS:
        if (figures := _figures(workspace, name)) and not subject.items() <= figures.items():
            write_json(workspace.reports / f"metrics/{name}.json", figures | {"out_of_date": True})
            page = _page(workspace, name).replace(CURRENT, OUT_OF_DATE)
            (workspace.reports / f"{name}.html").write_text(page, encoding="utf-8")


def _subject(workspace: Workspace) -> dict[str, Any]:
    recognisers = workspace.frame_model, workspace.change_points, workspace.segmenter
    models = hash_paths(*recognisers, workspace.outcome_model, workspace.style_model)
    return {"data_version": raw_data_version(workspace), "models_hash": models}


def _figures(workspace: Workspace, name: str) -> dict[str, Any]:
    with suppress(FileNotFoundError, ValueError):
        return read_json(workspace.reports / f"metrics/{name}.json")
    return {}


def _page(workspace: Workspace, name: str) -> str:
    return (workspace.reports / f"{name}.html").read_text(encoding="utf-8")
