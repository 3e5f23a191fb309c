"""A model at each site: trained with the site's other surgeons (pooled), and with the site left out."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from surgest.analyses.sites.result import FLAGGED, NO_TRAINING, NOT_FLAGGED, TOO_FEW, BySite, SitePerformance
from surgest.analyses.sites.settings import SiteAuditSettings
from surgest.disclosure.small_cells import MIN_SCORED_CASES
from surgest.experiments.trials import elsewhere
from surgest.outcomes.cross_validation.outer_loop import can_train, fit_model, run_fits
from surgest.outcomes.cross_validation.within_folds import ranking_of_resamples
from surgest.outcomes.dataset.study_data import StudyData
from surgest.outcomes.settings import OutcomeModelSettings
from surgest.stats.bootstrap import MIN_GROUPS, bootstrap, mean_of_defined, weighted_mean
from surgest.stats.estimate import Estimate

# A model's figure for some rows of one site.
Measure = Callable[[np.ndarray], float]


def recogniser_by_site(
    cases: pd.DataFrame, pooled: pd.DataFrame, left_out: pd.DataFrame, settings: SiteAuditSettings, seed: int
) -> BySite:
    """Return a recogniser's accuracy at each site, given each case's scores under both ways of training."""
    left_out = left_out.reindex(cases.index)
    with_site, without = (scores.loc[cases.index, "accuracy"].to_numpy(float) for scores in (pooled, left_out))
    sites = {}
    for site, site_cases in cases.groupby("site"):
        sites[site] = _counts(cases, site)
        if len(site_cases) >= MIN_SCORED_CASES:
            figures = sites[site].changed(
                **_compare(cases, site, partial(_mean, with_site), partial(_mean, without), seed),
                pooled_scores=pooled.loc[site_cases.index, left_out.columns].mean().to_dict(),
                left_out_scores=left_out.loc[site_cases.index].mean().to_dict(),
            )
            trained = left_out.loc[site_cases.index].notna().any(axis=None)
            sites[site] = (
                _judged(figures, settings.recognition_tolerance) if trained else figures.changed(verdict=NO_TRAINING)
            )
    return sites


def outcome_by_site(
    data: StudyData, repeated: pd.DataFrame, model: OutcomeModelSettings, settings: SiteAuditSettings, seed: int
) -> BySite:
    """Return an outcome model's ranking at each site. `repeated` has the study's out-of-fold predictions."""
    cases, values, kind = data.cases.assign(fold=repeated["fold"][repeated["repeat"] == 1]), data.values, data.kind
    sites = {site: _counts(cases, site) for site in data.flow.index}
    tried = [site for site in sites if sites[site].cases >= MIN_SCORED_CASES]
    predicted = run_fits([partial(_predict_without, data, site, model, seed) for site in tried], model, data.name)
    rankings = {site: _ranking_at(data, repeated, site) for site in cases["site"].unique()}

    def with_site(rows: np.ndarray) -> float:
        return rankings[cases["site"].iat[rows[0]]](rows) if len(rows) else np.nan

    for site, without in zip(tried, predicted, strict=True):
        is_here, errors = (cases["site"] == site).to_numpy(), without.copy()
        errors[is_here] -= kind.observed(values[is_here])
        estimates = _compare(cases, site, with_site, partial(_ranking, data, without), seed, errors)
        # Every resample would hold the same one or two cases, and look sure of itself.
        rankable = kind.deciding_groups(values[is_here], np.arange(is_here.sum())) >= MIN_SCORED_CASES
        level, limit = estimates["mean_error"], settings.level_tolerance * kind.observed(values).std()
        figures = sites[site].changed(
            **estimates, off_level=bool(level.low * level.high > 0 and abs(level.value) >= limit)
        )
        if np.isnan(without).all():
            sites[site] = figures.changed(verdict=NO_TRAINING)
        else:
            sites[site] = _judged(figures, settings.outcome_tolerance) if rankable else figures
    return sites


def _mean(values: np.ndarray, rows: np.ndarray) -> float:
    return mean_of_defined(values[rows])


def _ranking(data: StudyData, predicted: np.ndarray, rows: np.ndarray) -> float:
    return data.kind.scoring.ranking(data.values[rows], predicted[rows]) if len(rows) > 1 else np.nan


def _ranking_at(data: StudyData, repeated: pd.DataFrame, site: str) -> Measure:
    is_here = (data.cases["site"] == site).to_numpy()
    measure = data.kind.scoring.headline_pairs(data.values[is_here])
    ranking = ranking_of_resamples(data.cases.index[is_here], repeated, measure)
    return lambda rows: ranking(np.bincount(rows, minlength=len(is_here))[is_here])


def _predict_without(data: StudyData, site: str, model: OutcomeModelSettings, seed: int) -> np.ndarray:
    if not can_train(data, rest := elsewhere(data.cases, site).to_numpy()):
        return np.full(len(rest), np.nan)
    return fit_model(data.subset(rest), model, seed).best.predict(data.inputs)


def _counts(cases: pd.DataFrame, site: str) -> SitePerformance:
    site_cases = cases[cases["site"] == site]
    return SitePerformance(
        cases=len(site_cases),
        surgeons=site_cases["cluster"].nunique(),
        training_cases_without=int(elsewhere(cases, site).sum()),
        pooled_saw_site=site_cases["fold"].nunique() > 1,
        verdict=TOO_FEW,
    )


def _compare(
    cases: pd.DataFrame,
    site: str,
    pooled: Measure,
    left_out: Measure,
    seed: int,
    errors: np.ndarray | None = None,
) -> dict[str, Estimate]:
    """Return both models' figures at a site, and how far the one without it falls short."""
    is_here = (cases["site"] == site).to_numpy()
    other_sites = [(cases["site"] == other).to_numpy() for other in cases["site"][~is_here].unique()]
    groups = cases["cluster"].copy()
    for side in (is_here, ~is_here):
        # Too few surgeons to resample: the interval then speaks for these surgeons alone.
        if groups[side].nunique() < MIN_GROUPS:
            groups[side] = "operation " + cases["operation"][side]

    def figures(rows: np.ndarray) -> dict[str, float]:
        here = rows[is_here[rows]]
        with_site, without = pooled(here), left_out(here)
        by_name = {"pooled": with_site, "left_out": without, "drop": with_site - without}
        # Site by site: taken together, differences between the other sites would count as skill.
        others = [rows[at_site[rows]] for at_site in other_sites]
        by_name["below_other_sites"] = weighted_mean([(pooled(other), len(other)) for other in others]) - without
        return by_name if errors is None else by_name | {"mean_error": mean_of_defined(errors[here])}

    deciding = min(groups[is_here].nunique(), groups[~is_here].nunique())
    return bootstrap(figures, pd.factorize(groups, sort=True)[0], seed, deciding_groups=deciding)


def _judged(figures: SitePerformance, tolerance: float) -> SitePerformance:
    """Return the figures with their verdict.

    A site whose own cases do not help has no drop, however badly it is served. So it is also held to the rest.
    """
    assert figures.drop and figures.below_other_sites
    shortfalls = {"drop": figures.drop, "below_other_sites": figures.below_other_sites}
    if causes := [name for name, gap in shortfalls.items() if gap.lies_above(0) and gap.value >= tolerance]:
        return figures.changed(verdict=FLAGGED, flagged_for=causes)
    return figures.changed(verdict=TOO_FEW if np.isnan(figures.drop.low) else NOT_FLAGGED)
