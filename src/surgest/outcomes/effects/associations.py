"""How each feature goes with an outcome, over all cases and within surgeons, with p and q that allow for both."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from surgest.outcomes.dataset.follow_up import over_all_visits
from surgest.outcomes.dataset.imputation import pooled, regression_imputations
from surgest.outcomes.dataset.screening import MIN_CASES_OFF_MEDIAN, cases_off_the_median
from surgest.outcomes.dataset.study_data import StudyData, codes
from surgest.outcomes.effects.within_surgeons import WithinFit, fit_within, moderated_test
from surgest.stats.bootstrap import MIN_GROUPS
from surgest.stats.cluster_regression import regress

MAX_Q = 0.05
MIN_CASES = 4
EFFECT_COLUMNS = ["d", "low", "high", "p", "p_paper", "df", "cases"]
UNADJUSTED_COLUMNS = ["d", "low", "high", "p", "q", "d_within", "low_within", "high_within", "q_within"]


def associations(data: StudyData) -> pd.DataFrame:
    """Return a row for each feature, the surest first, adjusted for any covariates.

    `d` is positive where a feature is higher with the good outcome or, if none is stated, with the higher one.
    """
    data = over_all_visits(data)
    exposure = data.exposure * (-1 if data.outcome.better == "lower" else 1)
    same_as = data.repeats(data.features.columns)
    table = _scan(data, exposure, np.empty((1, len(exposure), 0)), same_as)
    if data.covariates.shape[1]:
        adjusted = _scan(data, exposure, regression_imputations(data.covariates, exposure, data.surgeons), same_as)
        table = adjusted.assign(p_paper=table["p_paper"]).join(table[UNADJUSTED_COLUMNS].add_suffix("_unadjusted"))
    good, poor = data.good_and_poor()
    for name, group in (("poor", data.features[poor]), ("good", data.features[good])):
        table = table.assign(**{f"{name}_mean": group.mean(), f"{name}_sd": group.std(), f"{name}_n": group.count()})
    table["unreliable"] = table.index.isin(list(data.unreliable))
    return table.assign(same_as=same_as).sort_values(["p", "p_paper"], kind="stable")


def listed_once(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of a table of associations, less those that repeat another's quantity."""
    return table[table["same_as"] == ""]


def rises_with_good(scan: pd.DataFrame) -> pd.Series:
    """Return whether each feature of a scan is higher with the good outcome, by the test that found it."""
    by_within = scan["p_overall"].isna() | (scan["p_within"] < scan["p_overall"])
    return scan["d_within"].where(by_within).fillna(scan["d"]) > 0


def effects(
    features: pd.DataFrame, exposure: np.ndarray, clusters: np.ndarray, covariates: np.ndarray | None = None
) -> pd.DataFrame:
    """Return each feature's standardised slope on the exposure, among the cases in which the feature is defined.

    `covariates` are (imputations, cases, covariates).
    """
    covariates = np.empty((1, len(features), 0)) if covariates is None else covariates
    table = np.full((features.shape[1], len(EFFECT_COLUMNS)), np.nan)
    table[:, -1] = features.count()
    for rows, columns, values in _by_pattern(features):
        table[columns, :-1] = _effects(values, exposure[rows], clusters[rows], covariates[:, rows])
    slopes = pd.DataFrame(table, pd.Index(features.columns, name="feature"), EFFECT_COLUMNS).astype({"cases": int})
    slopes.insert(4, "q", _q_values(slopes["p"], pd.Series(range(len(slopes)), slopes.index)))
    return slopes


def _scan(data: StudyData, exposure: np.ndarray, covariates: np.ndarray, same_as: pd.Series) -> pd.DataFrame:
    """Test every feature. `p` joins the test over all cases and the one within surgeons, by weighted Bonferroni."""
    given, operations = len(data.cases) and data.units.given_surgeons, codes(data.cases["operation"])
    table = effects(data.features, exposure, operations if given else data.clusters, covariates).drop(columns="q")
    table = table.join(_within(data, exposure, covariates, bool(given)))
    # Were it tested, a difference between so few surgeons would be taken for one between cases.
    table["p_overall"] = np.nan if given else table["p"]
    rare = cases_off_the_median(data.features.round(9).to_numpy(float)) < MIN_CASES_OFF_MEDIAN
    table.loc[rare, ["p_overall", "p_within"]] = np.nan

    # Each test's part of the error rate is its share of the degrees of freedom, which no feature or outcome affects.
    surgeons, count = len(np.unique(data.surgeons)), len(np.unique(operations))
    shares = pd.DataFrame({"p_overall": surgeons - 1.0, "p_within": max(count - surgeons, 1)}, table.index)
    shares = shares.where(table[shares.columns].notna())
    table["p"] = (table[shares.columns] / shares.div(shares.sum(axis=1), axis=0)).min(axis=1).clip(upper=1)
    alike = same_as.where(same_as != "", same_as.index)
    # The scans of one measure's visits share the false discovery rate equally.
    q = {name: _q_values(table[name], alike) * (1 + len(data.other_visits)) for name in ("p", "p_overall", "p_within")}
    table.insert(4, "q", q["p"].clip(upper=1))
    table["q_overall"], table["q_within"] = q["p_overall"].clip(upper=1), q["p_within"].clip(upper=1)

    untestable = table["d_within"].isna() & table["p_within"].notna().any()
    outside = (table["d"] < table["low_within"]) | (table["d"] > table["high_within"])
    # A discovery within surgeons is not weakened by an overall figure that is itself noise.
    discovered = (table[["q", "q_overall"]].min(axis=1) < MAX_Q) & (table["low"] * table["high"] > 0)
    table["differs_within"] = discovered & (untestable | outside & (table["d_within"] / table["d"] < 0.5))
    return table


def _within(data: StudyData, exposure: np.ndarray, covariates: np.ndarray, given: bool) -> pd.DataFrame:
    surgeons, operations = data.surgeons, codes(data.cases["operation"])
    fits = np.full((len(WithinFit._fields), data.features.shape[1]), np.nan)
    sds = np.full(data.features.shape[1], np.nan)
    for rows, columns, values in _by_pattern(data.features):
        by_imputation = [
            fit_within(values, exposure[rows], each[rows], surgeons[rows], operations[rows]) for each in covariates
        ]
        if all(by_imputation):
            fits[:, columns] = WithinFit.pooled(list(filter(None, by_imputation)))
            # These are the same standard deviations as those of d itself.
            explained = np.square(stats.zscore(exposure[rows]) @ values) / len(values)
            sds[columns] = np.sqrt((len(values) - explained).clip(min=0) / (len(values) - 2))
    known = ~np.isnan(fits[0])
    p, margin = moderated_test(WithinFit(*fits[:, known]), given_surgeons=given)
    slope, sds = fits[0, known], np.where(sds[known] > 1e-6, sds[known], np.nan)
    figures = {"d": slope / sds, "low": (slope - margin) / sds, "high": (slope + margin) / sds, "p": p}
    return pd.DataFrame(figures, data.features.columns[known]).add_suffix("_within")


def _by_pattern(features: pd.DataFrame) -> Iterator[tuple[np.ndarray, list[int], np.ndarray]]:
    """Yield the rows, columns and z-scores of each group of varying features that are defined in the same rows."""
    values = features.to_numpy(float)
    # Float noise in equal values is no variation.
    varied = (features.max() - features.min() > 1e-9 * features.abs().max()) & (features.count() >= MIN_CASES)
    columns_by_pattern: dict[bytes, list[int]] = {}
    for column in np.flatnonzero(varied).tolist():
        columns_by_pattern.setdefault(np.isnan(values[:, column]).tobytes(), []).append(column)
    for columns in columns_by_pattern.values():
        rows = ~np.isnan(values[:, columns[0]])
        defined = values[np.ix_(rows, columns)]
        yield rows, columns, (defined - defined.mean(axis=0)) / defined.std(axis=0)


def _q_values(p: pd.Series, alike: pd.Series) -> pd.Series:
    """Return Benjamini and Hochberg's q. Features that are `alike` are one test, with the highest of their p."""
    tests = p.dropna().groupby(alike).max()
    return alike.map(pd.Series(stats.false_discovery_control(tests), tests.index, dtype=float)).where(p.notna())


def _effects(values: np.ndarray, exposure: np.ndarray, clusters: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    crude = regress(values, exposure, covariates[0, :, :0], clusters)
    tried = [regress(values, exposure, each, clusters) for each in covariates] if covariates.shape[2] else [crude]
    if crude is None or not all(tried):
        return np.full(len(EFFECT_COLUMNS) - 1, np.nan)
    # Adjusted or not, d is in the same standard deviations. A feature that the exposure fixes has none.
    sd = np.where(crude.residual_sd > 1e-9, crude.residual_sd, np.nan)
    slopes, _, plain_errors, plain_dfs, cluster_errors, cluster_dfs = map(
        np.array, zip(*filter(None, tried), strict=True)
    )
    cluster_dfs = cluster_dfs if len(np.unique(clusters)) >= MIN_GROUPS else cluster_dfs * np.nan
    d, ps, margins = slopes.mean(axis=0) / sd, [], []
    for errors, dfs in ((plain_errors, plain_dfs), (cluster_errors, cluster_dfs)):
        slope, error, df = pooled(slopes, errors, dfs)
        ps.append(2 * stats.t.sf(np.abs(slope) / np.maximum(error, 1e-9), df))
        margins.append(stats.t.ppf(0.975, df) * np.sqrt((error / sd) ** 2 + d**2 / (2 * crude.plain_df)))
    # The more cautious of the two counts: a sandwich alone is too sure of a feature that is zero throughout one group.
    p, margin = np.maximum(*ps), np.maximum(*margins)
    return np.column_stack([d, d - margin, d + margin, p, ps[0], np.full(len(d), df)])
