"""How each feature goes with an outcome, over all cases and within surgeons, with p and q that allow for both."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from surgest.core.bootstrap import MIN_GROUPS
from surgest.outcomes.cluster_regression import regress
from surgest.outcomes.screening import cases_off_the_median
from surgest.outcomes.study_data import StudyData, codes
from surgest.outcomes.within_surgeons import WithinFit, fit_within, moderated_test

MAX_Q = 0.05
MIN_CASES = 4
# A feature that differs from its median in fewer cases could never be told from chance, and would only dilute q.
MIN_CASES_OFF_MEDIAN = 5
EFFECT_COLUMNS = ["d", "low", "high", "p", "p_paper", "df", "cases"]
ADJUSTED_COLUMNS = ["d", "low", "high", "p", "q", "cases", "d_within", "low_within", "high_within", "q_within"]


def associations(data: StudyData) -> pd.DataFrame:
    """One row for each feature, the surest first. `d` is positive where it is higher with the good outcome."""
    exposure = data.kind.exposure(data.values) * (1 if data.outcome.better == "higher" else -1)
    table = _scan(data, exposure, np.empty((len(exposure), 0)))
    known = data.covariates.notna().all(axis=1).to_numpy()
    if data.covariates.shape[1] and known.sum() >= MIN_CASES:
        adjusted = _scan(data.subset(known), exposure[known], data.covariates[known].to_numpy(float))
        table = table.join(adjusted[ADJUSTED_COLUMNS].add_suffix("_adjusted"))
    good, poor = data.good_and_poor()
    for name, group in (("poor", data.features[poor]), ("good", data.features[good])):
        table = table.assign(**{f"{name}_mean": group.mean(), f"{name}_sd": group.std(), f"{name}_n": group.count()})
    table["unreliable"] = table.index.isin(list(data.unreliable))
    return table.sort_values(["p", "p_paper"], kind="stable")


def effects(
    features: pd.DataFrame, exposure: np.ndarray, clusters: np.ndarray, covariates: np.ndarray | None = None
) -> pd.DataFrame:
    """Each feature's standardised slope on the exposure, among the cases in which the feature is defined."""
    covariates = np.empty((len(features), 0)) if covariates is None else covariates
    table = np.full((features.shape[1], len(EFFECT_COLUMNS)), np.nan)
    table[:, -1] = features.count()
    for rows, columns, values in _by_pattern(features):
        table[columns, :-1] = _effects(values, exposure[rows], clusters[rows], covariates[rows])
    found = pd.DataFrame(table, pd.Index(features.columns, name="feature"), EFFECT_COLUMNS).astype({"cases": int})
    found.insert(4, "q", _q_values(found["p"], pd.Series(range(len(found)), found.index)))
    return found


def _scan(data: StudyData, exposure: np.ndarray, covariates: np.ndarray) -> pd.DataFrame:
    """`p` joins the test over all cases and the one within surgeons, by a weighted Bonferroni correction."""
    given, operations = len(data.cases) and data.units.given_surgeons, codes(data.cases["operation"])
    table = effects(data.features, exposure, operations if given else data.clusters, covariates).drop(columns="q")
    table = table.join(_within(data, exposure, covariates, bool(given)))
    # Were it tested, a difference between so few surgeons would be taken for one between cases.
    table["p_overall"] = np.nan if given else table["p"]
    rounded = data.features.round(9)
    table.loc[cases_off_the_median(rounded.to_numpy(float)) < MIN_CASES_OFF_MEDIAN, ["p_overall", "p_within"]] = np.nan

    # Each test's part of the error rate is its share of the degrees of freedom, which no feature or outcome affects.
    surgeons, count = len(np.unique(data.surgeons)), len(np.unique(operations))
    shares = pd.DataFrame({"p_overall": surgeons - 1.0, "p_within": max(count - surgeons, 1)}, table.index)
    shares = shares.where(table[shares.columns].notna())
    table["p"] = (table[shares.columns] / shares.div(shares.sum(axis=1), axis=0)).min(axis=1).clip(upper=1)
    alike = pd.Series([column.tobytes() for column in rounded.rank().to_numpy().T], table.index)
    table.insert(4, "q", _q_values(table["p"], alike))
    table["q_overall"], table["q_within"] = (_q_values(table[name], alike) for name in ("p_overall", "p_within"))

    untestable = table["d_within"].isna() & table["p_within"].notna().any()
    outside = (table["d"] < table["low_within"]) | (table["d"] > table["high_within"])
    # A discovery within surgeons is not weakened by an overall figure that is itself noise.
    found = (table[["q", "q_overall"]].min(axis=1) < MAX_Q) & (table["low"] * table["high"] > 0)
    table["differs_within"] = found & (untestable | outside & (table["d_within"] / table["d"] < 0.5))
    return table


def _within(data: StudyData, exposure: np.ndarray, covariates: np.ndarray, given: bool) -> pd.DataFrame:
    surgeons, operations = data.surgeons, codes(data.cases["operation"])
    fits = np.full((len(WithinFit._fields), data.features.shape[1]), np.nan)
    sds = np.full(data.features.shape[1], np.nan)
    for rows, columns, values in _by_pattern(data.features):
        if fit := fit_within(values, exposure[rows], covariates[rows], surgeons[rows], operations[rows]):
            fits[:, columns] = np.broadcast_arrays(*map(np.asarray, fit))
            # In the same standard deviations as d itself.
            explained = np.square(stats.zscore(exposure[rows]) @ values) / len(values)
            sds[columns] = np.sqrt((len(values) - explained).clip(min=0) / (len(values) - 2))
    known = ~np.isnan(fits[0])
    p, margin = moderated_test(WithinFit(*fits[:, known]), given_surgeons=given)
    slope, sds = fits[0, known], np.where(sds[known] > 1e-6, sds[known], np.nan)
    found = {"d": slope / sds, "low": (slope - margin) / sds, "high": (slope + margin) / sds, "p": p}
    return pd.DataFrame(found, data.features.columns[known]).add_suffix("_within")


def _by_pattern(features: pd.DataFrame) -> Iterator[tuple[np.ndarray, list[int], np.ndarray]]:
    """The features that vary, grouped by the rows in which they are defined: the rows, columns and z-scores."""
    values = features.to_numpy(float)
    # Float noise in equal values is no variation.
    varied = (features.max() - features.min() > 1e-9 * features.abs().max()) & (features.count() >= MIN_CASES)
    columns_by_pattern: dict[bytes, list[int]] = {}
    for column in np.flatnonzero(varied).tolist():
        columns_by_pattern.setdefault(np.isnan(values[:, column]).tobytes(), []).append(column)
    for columns in columns_by_pattern.values():
        rows = ~np.isnan(values[:, columns[0]])
        own = values[np.ix_(rows, columns)]
        yield rows, columns, (own - own.mean(axis=0)) / own.std(axis=0)


def _q_values(p: pd.Series, alike: pd.Series) -> pd.Series:
    """Benjamini and Hochberg's. Features that are `alike` are one test, which has the highest of their p-values."""
    tests = p.dropna().groupby(alike).max()
    return alike.map(pd.Series(stats.false_discovery_control(tests), tests.index, dtype=float)).where(p.notna())


def _effects(values: np.ndarray, exposure: np.ndarray, clusters: np.ndarray, covariates: np.ndarray) -> np.ndarray:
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
