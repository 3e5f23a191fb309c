"""The confirmatory analysis: the adjusted effect of each feature that was named beforehand."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from surgest.core.errors import InputError
from surgest.core.names import suggest
from surgest.outcomes.dataset.imputation import Imputer, pooled, variance_between
from surgest.outcomes.dataset.study_data import MIN_CASES, StudyData
from surgest.outcomes.regression.effect_models import Fit, with_surgeon_means
from surgest.stats.cluster_regression import independent_columns, regress

ALPHA = 0.05
IMPUTATIONS = 20
COLUMNS = [
    *("feature", "measure", "estimate", "low", "high", "p"),
    *("estimate_within", "low_within", "high_within", "p_within", "p_holm", "p_holm_within"),
    *("estimate_per_sd", "low_per_sd", "high_per_sd", "estimate_within_per_sd", "low_within_per_sd"),
    *("high_within_per_sd", "sd", "model_error", "cases", "imputed", "assumption_p"),
    *("differs_within", "given_surgeons", "unreliable", "penalised", "penalised_within", "problem", "problem_within"),
]


class _Refusal(Exception):
    """Why an effect has no estimate."""


class Effect(NamedTuple):
    """For one standard deviation of the feature: a difference, or the log of a ratio."""

    coefficient: float
    # Allowing for surgeons and for the imputations.
    error: float
    df: float
    # As if the cases were independent.
    model_error: float
    penalised: bool

    @property
    def bounds(self) -> np.ndarray:
        return self.coefficient + np.array([-1, 1]) * stats.t.ppf(0.975, self.df) * self.error

    @property
    def p(self) -> float:
        return 2 * stats.t.sf(abs(self.coefficient) / np.maximum(self.error, 1e-12), self.df)


def check_primary(data: StudyData) -> None:
    for name in data.outcome.primary:
        if name not in data.features:
            raise InputError(
                f"{data.name}: the primary feature {name!r} does not exist; {suggest(name, data.features)}"
            )


def primary_effects(data: StudyData, seed: int) -> pd.DataFrame:
    """One row for each primary feature, fitted alone with the covariates, on the cases in which it is defined."""
    check_primary(data)
    names = dict.fromkeys(data.outcome.primary)
    rows = [_row(data.subset(data.features[name].notna()), name, seed) for name in names]
    table = pd.DataFrame(rows, columns=COLUMNS)
    return table.assign(p_holm=holm(table["p"]), p_holm_within=holm(table["p_within"]))


def holm(p: pd.Series) -> pd.Series:
    """A feature that has no p still counts among those that were named."""
    ordered = p.astype(float).sort_values()
    return (ordered * np.arange(len(p), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def _row(data: StudyData, name: str, seed: int) -> dict[str, Any]:
    kind, feature = data.kind, data.features[name]
    row = {"feature": name, "measure": kind.effect_measure, "cases": len(feature), "sd": feature.std()}
    row |= {"imputed": int(data.covariates.isna().any(axis=1).sum()), "unreliable": name in data.unreliable}
    row |= dict.fromkeys(("differs_within", "given_surgeons", "penalised", "penalised_within"), False)
    row |= {"problem": "", "problem_within": ""}
    if len(feature) < MIN_CASES:
        return row | {"problem": f"it is defined in {len(feature)} cases, and at least {MIN_CASES} are needed"}
    if reason := kind.obstacle(data.values):
        return row | {"problem": f"where it is defined, {reason}"}
    if not feature.std() > 1e-9 * feature.abs().max():
        return row | {"problem": "it has the same value in every case"}

    designs, found = _designs(data, feature.to_numpy(float), seed), {}
    for suffix, surgeons in (("", None), ("_within", data.surgeons)):
        try:
            found[suffix] = _pooled([_effect(data, design, surgeons) for design in designs])
        except _Refusal as refusal:
            row[f"problem{suffix}"] = str(refusal)
    if "" in found:
        row["assumption_p"] = np.median([kind.assumption_p(data.values, design) for design in designs])
        row["model_error"] = found[""].model_error / row["sd"]
    for suffix, effect in found.items():
        if math.isnan(effect.error):
            row[f"problem{suffix}"] = "one surgeon's cases alone decide it, so nothing shows how surgeons differ in it"
        # Over all cases, a difference between so few surgeons would be taken for one between cases.
        elif not suffix and data.units.given_surgeons and data.surgeon_count > 1:
            effect = effect._replace(error=math.nan)
        row |= {f"p{suffix}": effect.p, f"penalised{suffix}": effect.penalised}
        for unit, size in (("", row["sd"]), ("_per_sd", 1)):
            figures = np.r_[effect.coefficient, effect.bounds] / size
            figures = figures if kind.effect_measure == "difference" else _ratios(figures)
            row |= dict(zip((each + suffix + unit for each in ("estimate", "low", "high")), figures, strict=True))
    if len(found) == 2:
        (overall, within), (low, high) = found.values(), found["_within"].bounds
        weaker = within.coefficient / overall.coefficient < 0.5 and (
            overall.coefficient < low or overall.coefficient > high
        )
        row["differs_within"] = bool(weaker and overall.p < ALPHA)
    return row | {"given_surgeons": data.units.given_surgeons}


def _ratios(logs: np.ndarray) -> np.ndarray:
    """One unit of a rare feature's share can give a ratio that no number holds."""
    return np.exp(np.where(np.abs(logs) < math.log(np.finfo(float).max), logs, np.nan))


def _designs(data: StudyData, feature: np.ndarray, seed: int) -> list[np.ndarray]:
    """The standardised feature and covariates, once for each imputation. Here the imputation reads the outcome."""
    covariates = data.covariates.dropna(axis="columns", how="all").to_numpy(float)
    completed = [covariates]
    if np.isnan(covariates).any():
        means = pd.DataFrame(np.c_[feature, data.kind.order(data.values)]).groupby(data.surgeons).transform("mean")
        auxiliary = np.c_[feature, data.kind.order(data.values), means]
        imputer = Imputer(covariates, auxiliary, seed)
        completed = [imputer.complete(covariates, auxiliary, at_random=True) for _ in range(IMPUTATIONS)]
    tables = (pd.DataFrame(np.c_[feature, each]) for each in completed)
    designs = [((table - table.mean()) / table.std()).fillna(0).to_numpy() for table in tables]
    return [each[:, [0, *(1 + index for index in independent_columns(each[:, 1:]))]] for each in designs]


def _effect(data: StudyData, design: np.ndarray, surgeons: np.ndarray | None) -> Effect:
    feature, others = design[:, 0], design[:, 1:]
    if surgeons is not None:
        means = pd.DataFrame(design).groupby(surgeons).transform("mean").to_numpy()
        if (feature - means[:, 0]).std() < 1e-6:
            named = (data.cases["surgeon"] != "").any()
            raise _Refusal("it does not vary among the cases of any one surgeon" if named else "no surgeon is named")
        others = np.c_[others, means]
    if others.shape[1] not in independent_columns(np.c_[others, feature]):
        raise _Refusal("the covariates already determine it")
    if len(feature) < with_surgeon_means(design, surgeons).shape[1] + MIN_CASES / 2:
        raise _Refusal(f"{len(feature)} cases are too few for {design.shape[1] - 1} covariates or categories of them")
    if math.isnan((fit := data.kind.fit_effect(data.values, design, surgeons)).coefficient):
        raise _Refusal("it does not vary among the cases that are at risk at any one event")
    return _allowing_for_clusters(fit, feature, others, data.units.codes)


def _allowing_for_clusters(fit: Fit, feature: np.ndarray, others: np.ndarray, clusters: np.ndarray) -> Effect:
    """The wider of the model's own interval and that of the CR2 sandwich of its last weighted least-squares step."""
    own = Effect(fit.coefficient, fit.error, fit.df, fit.error, fit.penalised)
    if len(np.unique(clusters)) == len(clusters):
        return own
    weights = fit.weights.clip(min=1e-9)
    slopes = regress((fit.residuals / weights)[:, None], feature, others, clusters, weights)
    if slopes is None or math.isnan(slopes.cluster_df):
        return own._replace(error=math.nan)
    error = slopes.cluster_error.item()
    if math.isinf(fit.df):
        # That step only approximates a likelihood's information, so its own unclustered error is the yardstick.
        error *= fit.error * slopes.residual_sd.item() / max(slopes.plain_error.item(), 1e-12)
    clustered = own._replace(error=error, df=slopes.cluster_df)
    return max(own, clustered, key=lambda each: np.ptp(each.bounds))


def _pooled(effects: list[Effect]) -> Effect:
    coefficients, errors, dfs, model_errors, penalised = np.array(effects).T
    coefficient, error, df = map(float, pooled(coefficients, errors, dfs))
    model_error = (np.mean(model_errors**2) + variance_between(coefficients)) ** 0.5
    return Effect(coefficient, error, df, model_error, bool(penalised.any()))
