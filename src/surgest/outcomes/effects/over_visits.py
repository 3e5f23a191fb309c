"""The regressions of an outcome at several visits: its course, a feature's one effect, and its effect at each visit.

A design is (cases, columns): standardised, without a constant, and with the feature first.
"""

from typing import Annotated, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from surgest.outcomes.dataset.follow_up import FollowUp
from surgest.outcomes.dataset.study_data import MIN_CASES
from surgest.outcomes.effects.coefficient import Coefficient, widest
from surgest.outcomes.regression.effect_models import MIN_CASES_AT_CUT
from surgest.outcomes.regression.repeated_measures import fit_repeated
from surgest.stats.cluster_regression import independent_columns
from surgest.stats.estimate import Estimate
from surgest.stats.results import Number, Result, StoredAs


class VisitMean(Result):
    """The outcome at one visit. Its mean stands for all the cases, those that missed the visit too."""

    visit: str
    # How many cases were seen, or None where that would give a small count away.
    cases: int | None
    mean: Annotated[Estimate, StoredAs("mean")]


class VisitEffect(Result):
    """The effect of one standard deviation of a feature at one visit."""

    visit: str
    per_sd: Annotated[Estimate, StoredAs()]


class EffectCourse(Result):
    """How a feature's effect runs over the visits. With few surgeons, it is the effect within them."""

    visits: list[VisitEffect]
    # The test of a steady rise or fall of the effect from visit to visit, alone and among the primary features.
    p_trend: Number
    p_holm_trend: Number


class ByVisit(NamedTuple):
    """A feature's coefficient at each visit, and its mean change from one visit to the next."""

    visits: list[Coefficient]
    trend: Coefficient

    @classmethod
    def pooled(cls, fits: list["ByVisit"]) -> "ByVisit":
        """Return the coefficients of several imputations, by Rubin's rules."""
        visits = [*map(Coefficient.pooled, zip(*(fit.visits for fit in fits), strict=True))]
        return cls(visits, Coefficient.pooled([fit.trend for fit in fits]))


def outcome_course(data: FollowUp) -> list[VisitMean]:
    """Return the outcome's mean at each visit. One at which no two cases differ has no interval."""
    varying, link = data.varying_visits, data.kind.link
    intercepts = block_diag(*(np.ones((data.visits[visit].count(), 1)) for visit in varying))
    fitted = dict(zip(varying, _contrasts(data, varying, intercepts, np.eye(len(varying))), strict=True))
    means = {visit: Estimate(*link.inverse(np.r_[fit.value, fit.bounds], ()).tolist()) for visit, fit in fitted.items()}
    return [
        VisitMean(visit=visit, cases=values.count(), mean=means.get(visit, Estimate(values.mean())))
        for visit, values in data.visits.items()
    ]


def common_effect(data: FollowUp, design: np.ndarray) -> Coefficient:
    """Return the feature's one coefficient for all visits, each of which has an intercept of its own."""
    varying = data.varying_visits
    rows = [design[data.visits[visit].notna()] for visit in varying]
    intercepts, shared = block_diag(*(np.ones((len(each), 1)) for each in rows)), np.vstack(rows)
    inputs = np.column_stack([intercepts[:, 1:], shared[:, 1:], shared[:, 0]])
    if (kept := independent_columns(inputs))[-1:] != [inputs.shape[1] - 1]:
        return Coefficient(problem="the visits that a case attended and the covariates already determine it")
    inputs = np.column_stack([np.ones(len(inputs)), inputs[:, kept]])
    return _contrasts(data, varying, inputs, np.eye(inputs.shape[1])[-1:], shared=True)[0]


def effects_by_visit(data: FollowUp, design: np.ndarray) -> ByVisit:
    """Return the feature's coefficient at each visit that has the cases for one, and its trend over their order.

    The covariates too have a coefficient for each visit, or a change in theirs would pass for one in the feature's.
    """
    blocks = {}
    for visit in data.varying_visits:
        seen = data.visits[visit].notna().to_numpy()
        inputs, values = np.roll(design[seen], -1, axis=1), data.visits[visit].to_numpy(float)[seen]
        kept, deciding = independent_columns(inputs), data.kind.deciding_groups(values, np.arange(len(values)))
        is_enough = deciding >= MIN_CASES_AT_CUT and len(values) >= max(MIN_CASES, len(kept) + MIN_CASES / 2)
        if is_enough and kept[-1:] == [design.shape[1] - 1]:
            blocks[visit] = np.column_stack([np.ones(len(values)), inputs[:, kept]])
    lacking = Coefficient(problem="too few cases differ")
    if not blocks:
        return ByVisit([lacking] * data.visits.shape[1], lacking)
    contrasts = block_diag(*(np.eye(block.shape[1])[-1:] for block in blocks.values()))
    order = data.visits.columns.get_indexer(list(blocks)).astype(float)
    trend = [(order - order.mean()) / (len(order) * order.var()) @ contrasts] if len(order) > 1 else []
    fits = _contrasts(data, list(blocks), block_diag(*blocks.values()), np.vstack([contrasts, *trend]))
    by_visit = dict(zip(blocks, fits, strict=False))
    return ByVisit([by_visit.get(visit, lacking) for visit in data.visits], fits[-1] if trend else lacking)


def _contrasts(
    data: FollowUp, visits: list[str], inputs: np.ndarray, contrasts: np.ndarray, shared: bool = False
) -> list[Coefficient]:
    """Fit inputs that have a row for each case seen, visit after visit, and return (contrasts, columns) of the fit.

    Each has the wider of two intervals, with cases and with surgeons for clusters. Unless the visits have `shared`
    coefficients, each has a spread of its own, or a case's wide early values would be carried into a narrow late visit.
    """
    table = (link := data.kind.link).transformed(data.visits[visits].to_numpy(float).T)
    values, (places, cases) = table[~np.isnan(table)], np.nonzero(~np.isnan(table))
    spread = link.target_scale(values)[1]
    spreads = np.array([spread if shared else link.target_scale(row[~np.isnan(row)])[1] for row in table])[places]
    objective, scaled = link.objective(values / spreads), inputs * (spread / spreads)[:, None]
    numbered = np.unique(cases, return_inverse=True)[1]
    if len(values) <= inputs.shape[1] or not (fit := fit_repeated(objective, scaled, numbered)):
        return [Coefficient(problem="no regression over the visits fits these cases")] * len(contrasts)
    by_case, by_unit = (fit.cluster_errors(contrasts, clusters) for clusters in (cases, data.units.codes[cases]))
    # Under separation the residuals are near zero, and a sandwich with them.
    by_model = np.column_stack([fit.model_errors(contrasts) * fit.penalised, np.full(len(contrasts), np.inf)])
    estimates = contrasts @ fit.coefficients * spread
    return [
        widest(*(Coefficient(value, error * spread, df, errors[0][0] * spread, fit.penalised) for error, df in errors))
        for value, *errors in zip(estimates, by_case, by_unit, by_model, strict=True)
    ]
