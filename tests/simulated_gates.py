"""Simulated models whose true worth is known, put through the gates. Each scenario is a function of a seed."""

from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri
from simulated_tables import LINEAR, Design, study_of

from surgest.analyses.fairness.groups import by_group, outcome_measures, recognition_measures, summary
from surgest.analyses.fairness.settings import FairnessAuditSettings
from surgest.analyses.sites.performance import outcome_by_site, recogniser_by_site
from surgest.analyses.sites.settings import SiteAuditSettings
from surgest.outcomes.cross_validation.measures import Rankings, errors
from surgest.outcomes.cross_validation.outer_loop import cross_validate
from surgest.outcomes.cross_validation.within_folds import slope_within_folds
from surgest.outcomes.measures.measure import Performance
from surgest.outcomes.studies.prediction import run_study
from surgest.promotion import gates
from surgest.promotion.comparison import no_worse, ranking_difference, score_difference
from surgest.promotion.verdicts import FAIL, PASS, TOO_FEW, Measurement, worst_of
from surgest.workspace.gate_settings import PromoteSettings

LIMITS = PromoteSettings()
BRIEF = LINEAR.model_copy(update={"repeats": 2})


def binary_cases(rng, cases, surgeons):
    """Both outcomes occur, and each in about half of the cases."""
    values = rng.permutation(np.append([0, 1], rng.random(cases - 2) < 0.5))
    return study_of("binary", values, np.arange(cases) % surgeons, np.zeros((cases, 1)))


def noise_of(rng, data):
    """Standard normal, with a fifth of its variance between surgeons."""
    return 0.2**0.5 * rng.normal(size=len(data.cases))[data.clusters] + 0.8**0.5 * rng.normal(size=len(data.cases))


def chances(data, auc, noise):
    """Calibrated predictions with this true AUC."""
    distance = 2**0.5 * ndtri(auc)
    return expit(distance * (distance * (data.values - 0.5) + noise))


def accuracies(rng, data, mean):
    return mean + 5 * noise_of(rng, data)


def held_out_auc(seed, cases, worse_by, likeness=0.7):
    """The champion has an AUC of 0.8, and the two models' errors correlate by `likeness`."""
    rng = np.random.default_rng(seed)
    data = binary_cases(rng, cases, max(cases // 5, 5))
    shared, own = noise_of(rng, data), noise_of(rng, data)
    predicted = chances(data, 0.8 - worse_by, likeness * shared + (1 - likeness**2) ** 0.5 * own)
    tables = [data.cases.assign(repeat=1, fold=1, prediction=each) for each in (predicted, chances(data, 0.8, shared))]
    difference = ranking_difference(data.cases, *tables, data.kind, cross_validated=False)[1]
    return no_worse(difference, LIMITS.no_worse.auc, True, "")


def out_of_fold_auc(seed, surgeons, blur):
    """Both versions are trained, on folds of their own. Noise in its features costs the candidate AUC."""
    data, rng = Design("binary", surgeons, 10, 0.5, 0.1, features=5).cohort(seed), np.random.default_rng(seed)
    blurred = replace(data, features=data.features + blur * rng.normal(size=data.features.shape))
    found = (cross_validate(each, BRIEF, own).repeated for own, each in enumerate((blurred, data)))
    tables = [each.join(data.cases["value"]) for each in found]
    difference = ranking_difference(data.cases, *tables, data.kind, cross_validated=True)[1]
    return no_worse(difference, LIMITS.no_worse.auc, True, "")


def held_out_accuracy(seed, cases, worse_by):
    """A case's accuracies under the two differ by 2 points at random."""
    rng = np.random.default_rng(seed)
    data = binary_cases(rng, cases, max(cases // 5, 5))
    old = accuracies(rng, data, 85)
    tables = [data.cases.assign(score=each) for each in (old - worse_by + 2 * noise_of(rng, data), old)]
    return no_worse(score_difference(data.cases, *tables)[1], LIMITS.no_worse.accuracy, True, "")


def fairness(seed, cases, *, groups=2, bias=0.0, recogniser=False):
    """One group's log-odds, or its accuracy, is lower by `bias`."""
    rng, settings = np.random.default_rng(seed), FairnessAuditSettings()
    data = binary_cases(rng, cases, max(cases // 10, 12))
    group = pd.Series(rng.integers(groups, size=cases).astype(str), data.cases.index)
    if recogniser:
        scores = pd.DataFrame(
            dict.fromkeys(("accuracy", "edit", "f1_50"), accuracies(rng, data, 85) - bias * (group == "0"))
        )
        measures, gated, limit = recognition_measures(scores, settings), ["accuracy"], LIMITS.fairness_gap.accuracy
    else:
        rows = data.cases.assign(
            prediction=expit(logit(chances(data, 0.8, noise_of(rng, data))) - bias * (group == "0"))
        )
        measures = outcome_measures(rows, rows[:0].assign(repeat=1, fold=1), data.outcome, settings, group)
        gated, limit = [measure.name for measure in data.kind.scoring.gated], LIMITS.fairness_gap.rate
    # The gate reads none of the audit's bootstrap intervals, which take nearly all of its time.
    with patch("surgest.stats.bootstrap.DRAWS", 2):
        table = by_group({name: measures[name] for name in gated}, group.to_numpy(object), data.clusters, seed)
    return gates.fairness_gap({"group": summary(table)}, gated, limit)


def recogniser_at_sites(seed, left_out):
    """It has 85 points at all four sites when it has seen them. At one that it has not, it has `left_out`."""
    rng = np.random.default_rng(seed)
    data = binary_cases(rng, 60, 12)
    cases = data.cases.assign(site=(data.clusters % 4).astype(str), fold=data.clusters)
    means = 85, np.where(cases["site"] == "0", left_out, 80)
    pooled, without = (pd.DataFrame({"accuracy": accuracies(rng, data, each)}, cases.index) for each in means)
    sites = recogniser_by_site(cases, pooled, without, SiteAuditSettings(), seed)
    return gates.worst_site(sites, "accuracy", LIMITS.worst_site.accuracy)


def outcome_at_sites(seed, cases_each, reversed_at_one=False):
    data = Design("binary", 12, cases_each, 0.5, 0.1, features=5).cohort(seed)
    sites = data.clusters % 4
    features = data.features.mul(np.where(reversed_at_one & (sites == 0), -1, 1), axis="index")
    data = study_of("binary", data.values, data.clusters, features.to_numpy(), sites=sites.astype(str))
    found = outcome_by_site(data, cross_validate(data, BRIEF, 0).repeated, BRIEF, SiteAuditSettings(), seed)
    return gates.worst_site(found, "auc", LIMITS.worst_site.auc)


def _rankings(data, **columns):
    return Rankings(data.cases, data.cases.assign(repeat=1, fold=1, **columns), list(columns), data.kind)


def chance(seed, cases, auc):
    rng = np.random.default_rng(seed)
    data = binary_cases(rng, cases, max(cases // 10, 12))
    rankings = _rankings(data, prediction=2**0.5 * ndtri(auc) * data.values + noise_of(rng, data))
    measured = Measurement(rankings.performance("prediction")[data.kind.headline], cases)
    return gates.better_than_chance(measured, "auc", 0.5, LIMITS.better_than_chance.auc)


def length(seed, cases, length_auc):
    """The model has an AUC of 0.9, and nearly the errors that the case's length has."""
    rng = np.random.default_rng(seed)
    data = binary_cases(rng, cases, max(cases // 10, 12))
    shared = noise_of(rng, data)
    own = chances(data, 0.9, 0.98 * shared + (1 - 0.98**2) ** 0.5 * noise_of(rng, data))
    gain = _rankings(data, prediction=own, length=chances(data, length_auc, shared)).gain("prediction", "length")
    return gates.better_than_length(Measurement(gain[data.kind.headline], cases), "auc", LIMITS.better_than_length)


def calibration(seed, cases, slope):
    rng = np.random.default_rng(seed)
    data = binary_cases(rng, cases, max(cases // 10, 12))
    rows = data.cases.assign(prediction=expit(logit(chances(data, 0.8, noise_of(rng, data))) / slope))
    fitted = slope_within_folds(data.cases, rows.assign(repeat=1, fold=1), "prediction", data.kind, data.units)
    study = Performance(
        estimates=errors(rows, "prediction", data.kind, seed) | {"calibration_slope": fitted.estimate()}
    )
    return worst_of(gates.calibration(study, cases, data.kind, 1, LIMITS.calibration))


def trained(seed, kind):
    """A sound study of 60 cases, in the three gates that read its own figures. Its length is noise."""
    data = replace(Design(kind, 12, 5, 0.5, 0.1, features=20).cohort(seed), length="f19")
    study, kind = run_study(data, LINEAR, 0).result, data.kind
    found, margin = Measurement(study[kind.headline], 60), getattr(LIMITS.better_than_chance, kind.headline.name)
    gain = Measurement(study.gain_over_length[kind.headline], 60)
    return worst_of(
        [
            gates.better_than_chance(found, kind.headline.name, kind.headline.chance, margin),
            gates.better_than_length(gain, kind.headline.name, LIMITS.better_than_length),
            *gates.calibration(study, 60, kind, kind.observed(data.values).std(), LIMITS.calibration),
        ]
    )


def verdict_of(scenario, seed):
    """One cohort's part of the rates, with what the figure alone would have decided."""
    verdict = scenario(seed)
    results = {result: verdict.result == result for result in (PASS, FAIL, TOO_FEW)}
    return results | {"the figure alone passes": verdict.slack >= 0}


# Those that train or resample get fewer cohorts in the benchmark.
QUICK = {
    **{
        f"No worse: AUC lower by 0.10, {n} held out": partial(held_out_auc, cases=n, worse_by=0.1)
        for n in (5, 10, 20, 100, 500)
    },
    "No worse: AUC lower by the margin, 20 held out": partial(held_out_auc, cases=20, worse_by=0.02),
    **{f"No worse: equal AUC, {n} held out": partial(held_out_auc, cases=n, worse_by=0) for n in (5, 100, 500)},
    "No worse: AUC higher by 0.10, 100 held out": partial(held_out_auc, cases=100, worse_by=-0.1),
    "No worse: accuracy lower by 5, 5 held out": partial(held_out_accuracy, cases=5, worse_by=5),
    "No worse: accuracy lower by the margin, 5 held out": partial(held_out_accuracy, cases=5, worse_by=1),
    "No worse: equal accuracy, 60 held out": partial(held_out_accuracy, cases=60, worse_by=0),
    **{f"Fairness: fair, {n} cases": partial(fairness, cases=n) for n in (60, 100, 150, 1000)},
    "Fairness: fair, 150 cases in five groups": partial(fairness, cases=150, groups=5),
    **{f"Fairness: log-odds lower by 2, {n} cases": partial(fairness, cases=n, bias=2) for n in (150, 500)},
    "Fairness: fair recogniser, 60 cases": partial(fairness, cases=60, recogniser=True),
    "Fairness: accuracy lower by 15, 60 cases": partial(fairness, cases=60, bias=15, recogniser=True),
    **{f"Chance: AUC 0.5, {n} cases": partial(chance, cases=n, auc=0.5) for n in (100, 500)},
    "Chance: AUC 0.8, 100 cases": partial(chance, cases=100, auc=0.8),
    **{f"Length: does as well, {n} cases": partial(length, cases=n, length_auc=0.9) for n in (100, 500)},
    "Length: lower by 0.2, 100 cases": partial(length, cases=100, length_auc=0.7),
}
SLOW = {
    "No worse: out of fold, blurred features, 100 cases": partial(out_of_fold_auc, surgeons=10, blur=1),
    "No worse: out of fold, other folds, 100 cases": partial(out_of_fold_auc, surgeons=10, blur=0),
    **{f"Sites: accuracy of {n} at one": partial(recogniser_at_sites, left_out=n) for n in (80, 50)},
    "Sites: sound outcome model, 60 cases": partial(outcome_at_sites, cases_each=5),
    "Sites: reversed at one, 120 cases": partial(outcome_at_sites, cases_each=10, reversed_at_one=True),
    **{f"Calibration: slope 1, {n} cases": partial(calibration, cases=n, slope=1) for n in (100, 500)},
    "Calibration: slope 0.33, 100 cases": partial(calibration, cases=100, slope=1 / 3),
    **{f"Sound {kind} study, 60 cases": partial(trained, kind=kind) for kind in ("binary", "continuous")},
}
