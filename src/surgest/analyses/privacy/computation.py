"""Attacking every model, and trying to name surgeons from what is made of their cases."""

import numpy as np
import pandas as pd

from surgest.analyses.privacy.result import NoModelAudited, PrivacyAudit
from surgest.analyses.privacy.settings import PrivacyAuditSettings
from surgest.analyses.style.analysis import ANALYSIS as STYLE
from surgest.experiments.kinds.registry import kind_of
from surgest.experiments.reference_models import MembershipAudit
from surgest.privacy.copying import copying
from surgest.privacy.membership import Finding
from surgest.privacy.reidentification import identification, named_by_forest, named_by_style, timeline_summary
from surgest.privacy.results import INCONCLUSIVE, Attacks, Copying, Identification, model_audit, overall
from surgest.rendering.tables import Tables, stacked
from surgest.stats.results import Skipped
from surgest.style.model import StyleModel
from surgest.style.results import StyleResult
from surgest.workspace.params import MODELS, STYLE_ENCODINGS
from surgest.workspace.paths import Workspace, table_for
from surgest.workspace.study_data import studied_cases
from surgest.workspace.tables.style_data import StyleData


def audit_privacy(workspace: Workspace) -> tuple[PrivacyAudit, Tables]:
    """Return the audit, and the tables of every attack's ROC curve and of every record's exposure."""
    # The videos' embeddings are attacked wherever they are stored, even if no style model reads them.
    params = workspace.params
    seeing = params.style.model_copy(update={"train": params.style.train or params.trains(STYLE_ENCODINGS)})
    data = StyleData.read(workspace.with_params(style=seeing))
    models, not_audited, findings = {}, {}, list[tuple[dict[str, str], Finding]]()
    for kind in (kind_of(workspace, name) for name in MODELS if params.trains(name)):
        name = kind.audited_as
        if not workspace.has_model(kind.name):
            not_audited[name] = "the workspace has no such model"
            continue
        audit = MembershipAudit(kind.as_registered(), params.of_analysis(PrivacyAuditSettings).reference_models)
        if reason := audit.obstacle():
            not_audited[name] = reason
            continue
        cases, surgeons, registered = audit.of_cases(), audit.of_surgeons(), audit.of_registered()
        levels = {"cases": cases, "surgeons": surgeons, "registered": registered}
        findings += [
            ({"model": name, "level": level}, finding)
            for level, finding in levels.items()
            if isinstance(finding, Finding)
        ]
        judged = model_audit(cases.figures, _figures(surgeons), _figures(registered), audit.controls())
        models[name] = judged.changed(remedy=kind.remedy())

    style = STYLE.published(workspace)
    verdict, controls = overall(models.values()) if models else (INCONCLUSIVE, None)
    result = PrivacyAudit(
        verdict=verdict,
        controls=controls,
        models=models,
        not_audited=not_audited,
        reidentification=_reidentification(workspace, data),
        copying=Skipped(reason="there is no style model") if isinstance(style, Skipped) else _copying(workspace, data),
        style_names_surgeons=isinstance(style, StyleResult) and style.surgeons > 0 and style.representation != "none",
        style_guarantee=style.guarantee if isinstance(style, StyleResult) else None,
        simulated=bool(studied_cases(workspace)["simulated"].any()),
    )
    tables = {
        "roc": stacked((keys, finding.curves) for keys, finding in findings),
        "exposure": stacked(
            (keys, finding.exposure.rename_axis("record").reset_index())
            for keys, finding in findings
            if finding.exposure.size
        ),
    }
    return result if models else NoModelAudited(reason="no model can be audited", **dict(result)), tables


def _figures(finding: Finding | Skipped) -> Attacks | Skipped:
    return finding.figures if isinstance(finding, Finding) else finding


def _reidentification(workspace: Workspace, data: StyleData) -> dict[str, Identification]:
    """Try to name the surgeon of each annotated case whose surgeon also has one in another fold."""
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
        named_by_style(model, {case_id: data.cases[case_id] for case_id in tested.index})
        for fold, tested in (cases.groupby("fold") if workspace.has_model("style") else ())
        if (model := StyleModel.load(workspace.fold_models("style") / str(fold))).config.surgeons
    ]
    guesses["style_embeddings"] = pd.concat(by_fold) if by_fold else pd.Series()
    return {name: identification(named, cases, seed) for name, named in guesses.items() if len(named)}


def _copying(workspace: Workspace, data: StyleData) -> Copying | Skipped:
    samples = pd.read_parquet(table_for(workspace.style_results, "samples"))
    labels = {case_id: case.labels for case_id, case in data.cases.items()}
    return copying(samples, data.studied, labels, workspace.params.seed)
