"""What an audit was made of, so that one of other data or models is not taken for current."""

from typing import Any

from surgest.ops.dvc import raw_data_version
from surgest.storage.files import read_json, write_json
from surgest.storage.hashing import hash_paths
from surgest.workspace import Workspace

AUDITS = ("scaling", "sites", "fairness", "privacy", "epsilon")
# The first stands in base.html.
CURRENT, OUT_OF_DATE = (
    "<!-- current -->",
    '<p class="notice"><strong>Out of date.</strong> The data or the models have changed: run this audit again.</p>',
)


def audit_stamp(workspace: Workspace) -> dict[str, Any]:
    recognisers = workspace.frame_model, workspace.change_points, workspace.segmenter
    models = hash_paths(*recognisers, workspace.outcome_model, workspace.style_model)
    return {"data_version": raw_data_version(workspace), "models_hash": models}


def mark_outdated_audits(workspace: Workspace) -> None:
    stamp = audit_stamp(workspace)
    for name in AUDITS:
        page, metrics = workspace.reports / f"{name}.html", workspace.reports / f"metrics/{name}.json"
        if metrics.exists() and not stamp.items() <= (figures := read_json(metrics)).items():
            write_json(metrics, figures | {"out_of_date": True})
            page.write_text(page.read_text(encoding="utf-8").replace(CURRENT, OUT_OF_DATE), encoding="utf-8")
