"""A model at each site: trained with the site's other surgeons (pooled), and with the site left out."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from surgest.audits.settings import SiteAuditSettings
from surgest.outcomes.cross_validation.outer_loop import can_train, fit_model, run_fits
from surgest.outcomes.cross_validation.within_folds import ranking_of_resamples
from surgest.outcomes.dataset.study_data import StudyData
from surgest.outcomes.settings import OutcomeModelSettings
from surgest.stats.bootstrap import MIN_GROUPS, mean_of_defined, weighted_mean, with_intervals

# A figure of fewer cases is nearly one patient's own, and these figures go into git.
MIN_CASES = 3
FLAGGED, NOT_FLAGGED, TOO_FEW = "flagged", "not flagged", "too few cases"
NO_TRAINING = "too few cases by other surgeons to train on"
# Of some rows of one site.
Measure = Callable[[np.ndarray], float]


def elsewhere(cases: pd.DataFrame, site: str) -> pd.Series:
    """The cases that may train when a site is left out: none of its surgeons', wherever they operated."""
    return ~cases["cluster"].isin(cases["cluster"][cases["site"] == site])


def recogniser_by_site(
    cases: pd.DataFrame, pooled: pd.DataFrame, left_out: pd.DataFrame, settings: SiteAuditSettings, seed: int
) -> dict[str, Any]:
    """From each case's scores under both ways of training. The verdict goes by accuracy."""
    left_out = left_out.reindex(cases.index)
    with_site, without = (scores.loc[cases.index, "accuracy"].to_numpy(float) for scores in (pooled, left_out))
    sites = {}
    for site, own in cases.groupby("site"):
        sites[site] = _counts(cases, site)
        if len(own) >= MIN_CASES:
            trained = left_out.loc[own.index].notna().any(axis=None)
            figures = _compare(cases, site, partial(_mean, with_site), partial(_mean, without), seed)
            verdict = _verdict(figures, settings.recognition_tolerance) if trained else {"verdict": NO_TRAINING}
            sites[site] |= figures | verdict
            sites[site] |= {
                "pooled_scores": pooled.loc[own.index, left_out.columns].mean().to_dict(),
                "left_out_scores": left_out.loc[own.index].mean().to_dict(),
            }
    return sites


def outcome_by_site(
    data: StudyData, repeated: pd.DataFrame, model: OutcomeModelSettings, settings: SiteAuditSettings, seed: int
) -> dict[str, Any]:
    """`repeated` is the study's out-of-fold predictions. Each site gets the whole procedure anew without it."""
    cases, values, kind = data.cases.assign(fold=repeated["fold"][repeated["repeat"] == 1]), data.values, data.kind
    sites = {site: _counts(cases, site) for site in data.flow.index}
    tried = [site for site in sites if sites[site]["cases"] >= MIN_CASES]
    predicted = run_fits([partial(_predict_without, data, site, model, seed) for site in tried], model, data.name)
    with_site = partial(
        _within_folds, data, {site: _ranking_at(data, repeated, site) for site in cases["site"].unique()}
    )
    for site, without in zip(tried, predicted, strict=True):
        own, errors = (cases["site"] == site).to_numpy(), without.copy()
        errors[own] -= kind.observed(values[own])
        figures = _compare(cases, site, with_site, partial(_ranking, data, without), seed, errors)
        # Every resample would hold the same one or two cases, and look sure of itself.
        rankable = kind.deciding_groups(values[own], np.arange(own.sum())) >= MIN_CASES
        level, limit = figures["interval"]["mean_error"], settings.level_tolerance * kind.observed(values).std()
        verdict = _verdict(figures, settings.outcome_tolerance) if rankable else {"verdict": TOO_FEW}
        sites[site] |= figures | ({"verdict": NO_TRAINING} if np.isnan(without).all() else verdict)
        sites[site]["off_level"] = bool(level["low"] * level["high"] > 0 and abs(figures["mean_error"]) >= limit)
    return sites


def _mean(values: np.ndarray, rows: np.ndarray) -> float:
    return mean_of_defined(values[rows])


def _ranking(data: StudyData, predicted: np.ndarray, rows: np.ndarray) -> float:
    return data.kind.scoring.ranking(data.values[rows], predicted[rows]) if len(rows) > 1 else np.nan


def _ranking_at(data: StudyData, repeated: pd.DataFrame, site: str) -> Measure:
    own = (data.cases["site"] == site).to_numpy()
    measure = data.kind.scoring.headline_pairs(data.values[own])
    ranking = ranking_of_resamples(data.cases.index[own], repeated, measure)
    return lambda rows: ranking(np.bincount(rows, minlength=len(own))[own])


def _within_folds(data: StudyData, by_site: Mapping[str, Measure], rows: np.ndarray) -> float:
    return by_site[data.cases["site"].iat[rows[0]]](rows) if len(rows) else np.nan


def _predict_without(data: StudyData, site: str, model: OutcomeModelSettings, seed: int) -> np.ndarray:
    if not can_train(data, rest := elsewhere(data.cases, site).to_numpy()):
        return np.full(len(rest), np.nan)
    return fit_model(data.subset(rest), model, seed).best.predict(data.inputs)


def _counts(cases: pd.DataFrame, site: str) -> dict[str, Any]:
    own = cases[cases["site"] == site]
    return {
        "cases": len(own),
        "surgeons": own["cluster"].nunique(),
        "training_cases_without": int(elsewhere(cases, site).sum()),
        # With all of a site in one fold, the pooled model never saw it either.
        "pooled_saw_site": own["fold"].nunique() > 1,
        "verdict": TOO_FEW,
    }


def _compare(
    cases: pd.DataFrame,
    site: str,
    pooled: Measure,
    left_out: Measure,
    seed: int,
    errors: np.ndarray | None = None,
) -> dict[str, Any]:
    own = (cases["site"] == site).to_numpy()
    other_sites = [(cases["site"] == other).to_numpy() for other in cases["site"][~own].unique()]
    groups = cases["cluster"].copy()
    for side in (own, ~own):
        # Too few surgeons to resample: the interval then speaks for these surgeons alone.
        if groups[side].nunique() < MIN_GROUPS:
            groups[side] = "operation " + cases["operation"][side]

    def figures(rows: np.ndarray) -> dict[str, float]:
        here = rows[own[rows]]
        with_site, without = pooled(here), left_out(here)
        found = {"pooled": with_site, "left_out": without, "drop": with_site - without}
        # Site by site: taken together, differences between the other sites would count as skill.
        others = [rows[at_site[rows]] for at_site in other_sites]
        found["below_other_sites"] = weighted_mean([(pooled(each), len(each)) for each in others]) - without
        return found if errors is None else found | {"mean_error": mean_of_defined(errors[here])}

    deciding = min(groups[own].nunique(), groups[~own].nunique())
    return with_intervals(figures, pd.factorize(groups, sort=True)[0], seed, deciding_groups=deciding)


def _verdict(figures: Mapping[str, Any], tolerance: float) -> dict[str, Any]:
    """A site whose own cases do not help has no drop, however badly it is served: so it is also held to the rest."""
    lows = {name: figures["interval"][name]["low"] for name in ("drop", "below_other_sites")}
    if causes := [name for name, low in lows.items() if low > 0 and figures[name] >= tolerance]:
        return {"verdict": FLAGGED, "flagged_for": causes}
    return {"verdict": TOO_FEW if np.isnan(lows["drop"]) else NOT_FLAGGED}
