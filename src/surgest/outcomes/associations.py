"""How each feature goes with an outcome: Cohen's d, with p and q that allow for clustering by surgeon."""

import numpy as np
import pandas as pd
from scipy import stats

from surgest.core.bootstrap import MIN_GROUPS
from surgest.outcomes.cluster_regression import regress
from surgest.outcomes.study_data import StudyData, good_cases

MAX_Q = 0.05
MIN_CASES = 4
EFFECT_COLUMNS = ["d", "low", "high", "p", "p_paper", "df", "cases"]


def associations(data: StudyData) -> pd.DataFrame:
    """One row for each feature, the surest first. `d` is positive where it is higher with the good outcome."""
    goodness = data.values if data.outcome.better == "higher" else -data.values
    exposure = data.kind.exposure(goodness)
    table = effects(data.features, exposure, data.clusters)
    if data.covariates.shape[1]:
        known = data.covariates.notna().all(axis=1).to_numpy()
        covariates = data.covariates[known].to_numpy(float)
        adjusted = effects(data.features[known], exposure[known], data.clusters[known], covariates)
        table = table.join(adjusted[["d", "low", "high", "p", "q", "cases"]].add_suffix("_adjusted"))
    good = good_cases(data.values, data.outcome)
    for name, group in (("poor", data.features[~good]), ("good", data.features[good])):
        table = table.assign(**{f"{name}_mean": group.mean(), f"{name}_sd": group.std(), f"{name}_n": group.count()})
    return table.sort_values(["p", "p_paper"], kind="stable")


def effects(
    features: pd.DataFrame, exposure: np.ndarray, clusters: np.ndarray, covariates: np.ndarray | None = None
) -> pd.DataFrame:
    """Each feature's standardised slope on the exposure, among the cases in which the feature is defined."""
    values = features.to_numpy(float)
    covariates = np.empty((len(values), 0)) if covariates is None else covariates
    table = np.full((values.shape[1], len(EFFECT_COLUMNS)), np.nan)
    table[:, -1] = (~np.isnan(values)).sum(axis=0)
    # Float noise in equal values is no variation.
    varied = (features.max() - features.min() > 1e-9 * features.abs().max()).to_numpy() & (table[:, -1] >= MIN_CASES)
    columns_by_pattern: dict[bytes, list[int]] = {}
    for column in np.flatnonzero(varied).tolist():
        columns_by_pattern.setdefault(np.isnan(values[:, column]).tobytes(), []).append(column)
    for columns in columns_by_pattern.values():
        rows = ~np.isnan(values[:, columns[0]])
        table[columns, :-1] = _effects(values[np.ix_(rows, columns)], exposure[rows], clusters[rows], covariates[rows])
    found = pd.DataFrame(table, pd.Index(features.columns, name="feature"), EFFECT_COLUMNS).astype({"cases": int})
    tested = found["p"].dropna()
    found.insert(4, "q", pd.Series(stats.false_discovery_control(tested), tested.index, dtype=float))
    return found


def _effects(values: np.ndarray, exposure: np.ndarray, clusters: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    crude = regress(values, exposure, covariates[:, :0], clusters)
    fit = regress(values, exposure, covariates, clusters) if covariates.shape[1] else crude
    if crude is None or fit is None:
        return np.full(len(EFFECT_COLUMNS) - 1, np.nan)
    # Adjusted or not, d is in the same standard deviations. A feature that the exposure fixes has none.
    sd = np.where(crude.residual_sd > 1e-9, crude.residual_sd, np.nan)
    d = fit.slope / sd
    cluster_df = fit.cluster_df if len(np.unique(clusters)) >= MIN_GROUPS else np.nan
    ps, margins = [], []
    for error, df in ((fit.plain_error, fit.plain_df), (fit.cluster_error, cluster_df)):
        ps.append(2 * stats.t.sf(np.abs(fit.slope) / np.maximum(error, 1e-9), df))
        margins.append(stats.t.ppf(0.975, df) * np.sqrt((error / sd) ** 2 + d**2 / (2 * crude.plain_df)))
    # The more cautious of the two: a sandwich alone is too sure of a feature that is zero throughout one group.
    p, margin = np.maximum(*ps), np.maximum(*margins)
    return np.column_stack([d, d - margin, d + margin, p, ps[0], np.full(len(d), cluster_df)])
