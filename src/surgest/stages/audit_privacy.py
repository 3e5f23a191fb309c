"""Attack every model, and try to name surgeons from what is made of their cases. `make audit-privacy` runs this."""

from typing import Any

import numpy as np
import pandas as pd

from surgest.experiments.audit_stamp import audit_stamp, write_audit
from surgest.experiments.kinds.registry import kind_of
from surgest.experiments.reference_models import MembershipAudit
from surgest.privacy.copying import copying
from surgest.privacy.membership import Finding
from surgest.privacy.reidentification import identification, named_by_forest, named_by_style, timeline_summary
from surgest.privacy.verdicts import INCONCLUSIVE, overall, with_verdict
from surgest.reports.privacy_report import privacy_report
from surgest.storage.files import read_json
from surgest.style.model import StyleModel
from surgest.workspace.params import MODELS, STYLE_ENCODINGS
from surgest.workspace.paths import Workspace, table_for
from surgest.workspace.tables.study_data import studied_cases
from surgest.workspace.tables.style_data import StyleData


def run(workspace: Workspace) -> None:
    # The videos' embeddings are attacked wherever they are stored, even if no style model reads them.
    params = workspace.params
    seeing = params.style.model_copy(update={"train": params.style.train or params.trains(STYLE_ENCODINGS)})
    data, cases = StyleData.read(workspace.with_params(style=seeing)), studied_cases(workspace)
    models: dict[str, Any] = {}
    skipped: dict[str, str] = {}
    findings: dict[tuple[str, str], Finding] = {}
    for kind in (kind_of(workspace, name) for name in MODELS if workspace.params.trains(name)):
        name = kind.audited_as
        if not workspace.has_model(kind.name):
            skipped[name] = "the workspace has no such model"
            continue
        audit = MembershipAudit(kind.as_registered())
        if reason := audit.obstacle():
            skipped[name] = reason
            continue
        found = {"cases": audit.of_cases(), "surgeons": audit.of_surgeons(), "registered": audit.of_registered()}
        findings |= {(name, level): each for level, each in found.items() if isinstance(each, Finding)}
        levels = {level: {"skipped": each} if isinstance(each, str) else each.figures for level, each in found.items()}
        remedy = kind.remedy()
        models[name] = with_verdict(levels, audit.controls()) | {"remedy": remedy and remedy._asdict()}

    style = read_json(workspace.style_metrics)
    metrics = {
        **(overall(models) if models else {"verdict": INCONCLUSIVE, "skipped": "no model can be audited"}),
        "models": models,
        "not_audited": skipped,
        "reidentification": _reidentification(workspace, data),
        "copying": {"skipped": "there is no style model"} if "skipped" in style else _copying(workspace, data),
        "style_names_surgeons": bool(style.get("surgeons")) and style["representation"] != "none",
        "style_guarantee": style.get("guarantee"),
        "simulated": bool(cases["simulated"].any()),
        **audit_stamp(workspace, "privacy"),
    }
    write_audit(workspace, "privacy", privacy_report(metrics, findings))


def _reidentification(workspace: Workspace, data: StyleData) -> dict[str, Any]:
    """Of the annotated cases whose surgeon also has one in another fold."""
    cases, seed = data.studied[data.studied["surgeon"] != ""], workspace.params.seed
    cases = cases[cases.groupby("surgeon")["fold"].transform("nunique") > 1]
    if cases["surgeon"].nunique() < 2:
        return {}
    tables = {
        "timelines": timeline_summary(data.gestures),
        "features": pd.read_parquet(table_for(workspace.features, "annotated")),
        "video_embeddings": pd.DataFrame(
            {
                case_id: np.nanmean(case.pictures, axis=0)
                for case_id, case in data.cases.items()
                if case.pictures is not None and not np.isnan(case.pictures).all()
            }
        ).T,
    }
    guesses = {name: named_by_forest(table, cases, seed) for name, table in tables.items()}
    by_fold = [
        named_by_style(model, {case_id: data.cases[case_id] for case_id in own.index})
        for fold, own in (cases.groupby("fold") if workspace.has_model("style") else ())
        if (model := StyleModel.load(workspace.fold_models("style") / str(fold))).config.surgeons
    ]
    guesses["style_embeddings"] = pd.concat(by_fold) if by_fold else pd.Series()
    return {name: identification(each, cases, seed) for name, each in guesses.items() if len(each)}


def _copying(workspace: Workspace, data: StyleData) -> dict[str, Any]:
    samples = pd.read_parquet(table_for(workspace.style_results, "samples"))
    labels = {case_id: case.labels for case_id, case in data.cases.items()}
    return copying(samples, data.studied, labels, workspace.params.seed)
