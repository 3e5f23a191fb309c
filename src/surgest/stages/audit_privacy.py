"""Attack every model, and try to name surgeons from what is made of their cases. `make audit-privacy` runs this."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from surgest.audits.privacy.copying import copying
from surgest.audits.privacy.membership import Finding
from surgest.audits.privacy.reidentification import identification, named_by_forest, named_by_style, timeline_summary
from surgest.audits.privacy.verdicts import INCONCLUSIVE, overall, with_verdict
from surgest.experiments.audit_stamp import audit_stamp
from surgest.experiments.recipes.outcome import OutcomeRecipe
from surgest.experiments.recipes.recipe import Recipe
from surgest.experiments.recipes.recognisers import RecogniserRecipe
from surgest.experiments.recipes.reference_models import RecipeAudit
from surgest.experiments.recipes.style import StyleRecipe
from surgest.experiments.style_data import StyleData
from surgest.reports.privacy_report import privacy_report
from surgest.storage.files import read_json
from surgest.style.model import StyleModel
from surgest.workspace.best_settings import for_final_model
from surgest.workspace.params import RECOGNISERS
from surgest.workspace.paths import Workspace, table_for
from surgest.workspace.study_data import studied_cases

MODELS = (*RECOGNISERS, "style", "outcome")


def run(workspace: Workspace) -> None:
    data, cases = StyleData.read(workspace), studied_cases(workspace)
    models: dict[str, Any] = {}
    skipped = dict.fromkeys(MODELS, "the workspace has no such model")
    findings: dict[tuple[str, str], Finding] = {}
    for recipe in _recipes(workspace, data):
        audit = RecipeAudit(workspace, recipe)
        if reason := audit.obstacle():
            skipped[recipe.name] = reason
            continue
        del skipped[recipe.name]
        found = {"cases": audit.of_cases(), "surgeons": audit.of_surgeons(), "registered": audit.of_registered()}
        findings |= {(recipe.name, level): each for level, each in found.items() if isinstance(each, Finding)}
        levels = {level: {"skipped": each} if isinstance(each, str) else each.figures for level, each in found.items()}
        models[recipe.name] = with_verdict(levels, audit.controls())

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
    privacy_report(metrics, findings).write(workspace.reports, "privacy")


def _recipes(workspace: Workspace, data: StyleData) -> Iterator[Recipe]:
    if (workspace.segmenter / "config.json").exists():
        yield from (RecogniserRecipe(for_final_model(workspace, name), name) for name in RECOGNISERS)
    if (workspace.style_model / "config.json").exists():
        yield StyleRecipe(workspace, data, for_final_model(workspace, "style").params.style)
    if (workspace.outcome_model / "config.json").exists():
        yield OutcomeRecipe(for_final_model(workspace, "outcome_model"))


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
        for fold, own in (() if data.obstacle() else cases.groupby("fold"))
        if (model := StyleModel.load(workspace.fold_style_models / str(fold))).config.surgeons
    ]
    guesses["style_embeddings"] = pd.concat(by_fold) if by_fold else pd.Series()
    return {name: identification(each, cases, seed) for name, each in guesses.items() if len(each)}


def _copying(workspace: Workspace, data: StyleData) -> dict[str, Any]:
    samples = pd.read_parquet(table_for(workspace.style_results, "samples"))
    labels = {case_id: case.labels for case_id, case in data.cases.items()}
    return copying(samples, data.studied, labels, workspace.params.seed)
