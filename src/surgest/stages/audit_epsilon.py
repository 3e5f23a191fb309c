"""What the style model loses, and what an attack loses, under each epsilon. `make audit-epsilon` runs this."""

from functools import partial
from typing import Any

import pandas as pd

from surgest.audits.privacy.verdicts import worst_controls
from surgest.experiments.audit_stamp import audit_stamp
from surgest.experiments.cache import remembered
from surgest.experiments.recipes.reference_models import RecipeAudit
from surgest.experiments.recipes.style import StyleRecipe
from surgest.experiments.style_data import StyleData
from surgest.ops.code_hash import code_hash
from surgest.ops.jobs import run_jobs
from surgest.reports.epsilon_report import epsilon_report
from surgest.storage.files import read_json
from surgest.style.evaluation import forecast_figures, model_forecasts
from surgest.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    params, style = workspace.params, read_json(workspace.style_metrics)
    facts = {"simulated": style.get("simulated", False), **audit_stamp(workspace, "epsilon")}
    figures = {"skipped": "there is no style model"} if "skipped" in style else _curve(workspace)
    baselines = {name: style["baselines"][name] for name in ("majority", "bigram") if "baselines" in style}
    metrics = figures | facts | {"delta": params.style.private.delta, "baselines": baselines}
    epsilon_report(metrics).write(workspace.reports, "epsilon")


def _curve(workspace: Workspace) -> dict[str, Any]:
    params, data, points = workspace.params, StyleData.read(workspace), []
    # As a private model must be, so that the last point differs from the others in the training alone.
    surgeon = "id_text" if params.style.surgeon == "id_skill_text" else params.style.surgeon
    plain = params.style.changed(surgeon=surgeon, compare=(), vision=False)
    for epsilon in (*sorted(set(params.audit_privacy.epsilons)), None):
        recipe = StyleRecipe(workspace, data, plain.changed(private={"epsilon": epsilon}))
        audit = RecipeAudit(workspace, recipe)
        if reason := audit.obstacle():
            return {"skipped": reason}
        by_fold = run_jobs(workspace, partial(_forecasts, recipe), data.folds, f"Epsilon {epsilon}")
        utility = forecast_figures(pd.concat(map(pd.DataFrame, by_fold)), data.studied["cluster"], params.seed)
        points.append({"epsilon": epsilon, "utility": utility, "attack": audit.of_cases().figures})
    return {"points": points, "controls": worst_controls([audit.controls()])}


def _forecasts(recipe: StyleRecipe, fold: int) -> dict[str, list[Any]]:
    data, seed = recipe.data, recipe.workspace.params.seed

    def forecasts() -> dict[str, list[Any]]:
        model, _ = data.train(data.outside(fold), recipe.settings, seed)
        return model_forecasts(model, data.inside(fold)).query("step == 1").to_dict("list")

    key = recipe.basis(), code_hash("surgest.style.evaluation"), fold, seed
    return remembered(recipe.workspace, "privacy", key, forecasts)
