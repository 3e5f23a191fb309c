"""Training the style model under each epsilon, and attacking it."""

import pandas as pd

from surgest.analyses.epsilon.result import CountingBaselines, EpsilonCurve, EpsilonPoint, NoCurve
from surgest.analyses.privacy.settings import PrivacyAuditSettings
from surgest.analyses.style.analysis import ANALYSIS as STYLE
from surgest.experiments.folds import Fold, run_folds
from surgest.experiments.kinds.style import StyleKind
from surgest.experiments.reference_models import MembershipAudit
from surgest.stats.results import Absent, Skipped
from surgest.style.evaluation import forecast_figures
from surgest.workspace.paths import Workspace


def audit_epsilon(workspace: Workspace) -> EpsilonCurve | NoCurve:
    params, style, points = workspace.params, STYLE.published(workspace), []
    settings, delta = params.of_analysis(PrivacyAuditSettings), params.style.private.delta
    if isinstance(style, Skipped):
        return NoCurve(reason="there is no style model", simulated=False, delta=delta, baselines=Absent())
    baselines = CountingBaselines(majority=style.baselines.majority, bigram=style.baselines.bigram)
    # Every model is set up as a private one must be, so that the last differs from the others in the training alone.
    surgeon = "id_text" if params.style.surgeon == "id_skill_text" else params.style.surgeon
    plain = params.style.changed(surgeon=surgeon, compare=(), vision=False, paper_tables=False)
    for epsilon in (*sorted(set(settings.epsilons)), None):
        kind = StyleKind(workspace, "style", plain.changed(private={"epsilon": epsilon}))
        audit = MembershipAudit(kind, settings.reference_models)
        if reason := audit.obstacle():
            return NoCurve(reason=reason, simulated=style.simulated, delta=delta, baselines=baselines)
        folds = [Fold(kind, split, params.seed, StyleKind.forecasts) for split in kind.data.splits]
        forecasts = pd.concat(pd.DataFrame(result.evaluation) for result in run_folds(folds, f"Epsilon {epsilon}"))
        utility = forecast_figures(forecasts.query("step == 1"), kind.data.studied["cluster"], params.seed)
        points.append(EpsilonPoint(epsilon=epsilon, utility=utility, attack=audit.of_cases().figures))
    return EpsilonCurve(
        points=points, controls=audit.controls(), simulated=style.simulated, delta=delta, baselines=baselines
    )
