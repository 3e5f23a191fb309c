"""Typed results with made-up figures, of which a test gives only those that it is about."""

from surgest.analyses.fairness.result import GroupComparison
from surgest.analyses.privacy.result import PrivacyAudit
from surgest.analyses.scaling.result import CurveGain, CurvePoint, LearningCurve, Mean
from surgest.analyses.sites.result import ModelNames, SiteComparison, SitePerformance
from surgest.privacy.results import AttackResult, Attacks, judged_controls, model_audit, overall
from surgest.stats.estimate import Estimate
from surgest.stats.results import Skipped


def site_performance(cases, verdict="not flagged", **figures):
    return SitePerformance(
        cases=cases, surgeons=4, training_cases_without=40, pooled_saw_site=True, verdict=verdict, **figures
    )


def site_comparison(recognisers=None, outcomes=None):
    return SiteComparison(
        simulated=True,
        of_one_site=ModelNames(recognisers=[], outcomes=[]),
        recognisers=recognisers or {},
        outcomes=outcomes or {},
        outcome_timelines=dict.fromkeys(outcomes or (), "annotated"),
    )


def group_comparison(measures, unjudged=()):
    return GroupComparison(
        flagged=False, cases=80, comparisons=2, small_groups=0, unjudged=list(unjudged), measures=measures
    )


def learning_curve(accuracies, **fields):
    """Return a curve with these accuracies, by the number of cases."""
    points = [
        CurvePoint(percent=100, cases=cases, means={"accuracy": Mean(estimate=Estimate(value))})
        for cases, value in accuracies.items()
    ]
    tested = {
        "test_cases": 5,
        "test_surgeons": 4,
        "test_surgeons_train": False,
        "unnamed_surgeons": False,
        "resampled": "surgeons",
    }
    return LearningCurve(
        points=points, cases=max(accuracies), **tested, **{"gain": CurveGain(since=0, estimate=Estimate())} | fields
    )


def attacks(auc, low=None, high=None, p=0.5):
    """Return a loss threshold that guesses, and reference models with this AUC."""
    weak, strong = Estimate(0.5, 0.48, 0.52), Estimate(auc, low or auc - 0.02, high or auc + 0.02)
    both = {"loss_threshold": AttackResult(auc=weak, p=0.5), "reference_models": AttackResult(auc=strong, p=p)}
    return Attacks(records=60, models=16, smallest_false_positive_rate=0.05, **both)


def model_audit_of(*auc, p=0.5, controls_pass=True):
    """Return the audit of a model of which only the cases could be attacked."""
    untried = Skipped(reason="the cohort is too small")
    return model_audit(attacks(*auc, p=p), untried, untried, judged_controls(1, 0.5 if controls_pass else 0.9))


def privacy_audit(models):
    verdict, controls = overall(models.values())
    return PrivacyAudit(
        verdict=verdict,
        controls=controls,
        models=models,
        not_audited={},
        reidentification={},
        copying=Skipped(reason="there is no style model"),
        style_names_surgeons=False,
        style_guarantee=None,
        simulated=True,
    )
