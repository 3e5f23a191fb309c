"""What the style model loses, and what an attack loses, under each epsilon. `make audit-epsilon` runs this."""

from typing import Any

import pandas as pd

from surgest.experiments.audit_stamp import audit_stamp, write_audit
from surgest.experiments.folds import Fold, run_folds
from surgest.experiments.kinds.style import StyleKind
from surgest.experiments.reference_models import MembershipAudit
from surgest.privacy.verdicts import worst_controls
from surgest.reports.epsilon_report import epsilon_report
from surgest.storage.files import read_json
from surgest.style.evaluation import forecast_figures
from surgest.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    params, style = workspace.params, read_json(workspace.style_metrics)
    facts = {"simulated": style.get("simulated", False), **audit_stamp(workspace, "epsilon")}
    figures = {"skipped": "there is no style model"} if "skipped" in style else _curve(workspace)
    baselines = {name: style["baselines"][name] for name in ("majority", "bigram") if "baselines" in style}
    metrics = figures | facts | {"delta": params.style.private.delta, "baselines": baselines}
    write_audit(workspace, "epsilon", epsilon_report(metrics))


def _curve(workspace: Workspace) -> dict[str, Any]:
    params, points = workspace.params, []
    # As a private model must be, so that the last point differs from the others in the training alone.
    surgeon = "id_text" if params.style.surgeon == "id_skill_text" else params.style.surgeon
    plain = params.style.changed(surgeon=surgeon, compare=(), vision=False, paper_tables=False)
    for epsilon in (*sorted(set(params.audit_privacy.epsilons)), None):
        kind = StyleKind(workspace, "style", plain.changed(private={"epsilon": epsilon}))
        audit = MembershipAudit(kind)
        if reason := audit.obstacle():
            return {"skipped": reason}
        folds = [Fold(kind, split, params.seed, StyleKind.forecasts) for split in kind.data.splits]
        forecasts = pd.concat(pd.DataFrame(each.evaluation) for each in run_folds(folds, f"Epsilon {epsilon}"))
        utility = forecast_figures(forecasts.query("step == 1"), kind.data.studied["cluster"], params.seed)
        points.append({"epsilon": epsilon, "utility": utility, "attack": audit.of_cases().figures})
    return {"points": points, "controls": worst_controls([audit.controls()])}
