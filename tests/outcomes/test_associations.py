import numpy as np
import pandas as pd
import pytest
from builders import noise_table, study_data
from scipy import linalg, stats
from simulated_tables import study_of

from surgest.outcomes.effects.associations import associations, effects
from surgest.outcomes.studies.concordance import compare_associations
from surgest.outcomes.studies.feature_agreement import feature_agreement
from surgest.stats.cluster_regression import regress


@pytest.mark.parametrize("seed", range(4))
def test_the_clustered_error_is_that_of_the_textbooks_matrices(seed):
    rng = np.random.default_rng(seed)
    clusters, y, design = rng.integers(7, size=40), rng.normal(size=40), np.c_[rng.normal(size=(40, 3)), np.ones(40)]
    weights = np.linalg.pinv(design)[0]
    annihilator = np.eye(40) - design @ np.linalg.pinv(design)
    columns = np.array(
        [
            annihilator[:, members] @ linalg.inv(linalg.sqrtm(annihilator[np.ix_(members, members)])) @ weights[members]
            for members in (clusters == cluster for cluster in np.unique(clusters))
        ]
    )
    eigenvalues = linalg.eigvalsh(columns @ columns.T)
    fit = regress(y[:, None], design[:, 0], design[:, [1, 2, 2]], clusters)
    assert (fit.slope.item(), fit.cluster_error.item(), fit.cluster_df) == pytest.approx(
        (weights @ y, np.linalg.norm(columns @ y), eigenvalues.sum() ** 2 / (eigenvalues**2).sum())
    )


def test_where_the_outcome_follows_the_surgeon_p_is_that_of_a_t_test_on_the_surgeons_means():
    rng = np.random.default_rng(0)
    surgeons = np.repeat(np.arange(10), 6)
    values = rng.normal(size=10)[surgeons] * 3 + rng.normal(size=60) + 4 * (surgeons % 2)
    means = values.reshape(10, 6).mean(axis=1)
    found = effects(pd.DataFrame({"x": values}), 1.0 * (surgeons % 2), surgeons).iloc[0]
    assert found["p"] == pytest.approx(stats.ttest_ind(means[::2], means[1::2]).pvalue)


@pytest.mark.parametrize("better", ["higher", "lower"])
@pytest.mark.parametrize("binary", [True, False])
def test_planted_effects_are_found_with_the_right_sign(better, binary):
    people, features = noise_table(0, 2484)
    values = np.random.default_rng(1).normal(size=138)
    values = 1.0 * (values > 0.5) if binary else values
    features[["f1", "f2"]] += np.outer(values / values.std(), [1, -1])
    table = associations(study_data(people, features, values, better))
    assert set(table.index[table["q"] < 0.05]) == {"f1", "f2"}
    up, down = ("f1", "f2") if better == "higher" else ("f2", "f1")
    assert table["low"][up] > 0 > table["high"][down]
    assert table["good_mean"][up] > table["poor_mean"][up]


def test_d_and_students_p_agree_with_scipy_where_values_are_missing():
    people, features = noise_table(0, 6)
    features, good = features.mask(features.abs() > 1.5).assign(f5=0.3), np.arange(138) < 42
    table = associations(study_data(people, features, good)).sort_index()
    for name, values in features.drop(columns="f5").items():
        one, other = values[good].dropna(), values[~good].dropna()
        test = stats.ttest_ind(one, other)
        d = test.statistic * np.sqrt(1 / len(one) + 1 / len(other))
        assert table.loc[name, ["d", "p_paper", "good_n"]].tolist() == pytest.approx([d, test.pvalue, len(one)])
    assert table["q"][:5].tolist() == pytest.approx(stats.false_discovery_control(table["p"][:5]))
    assert table.loc["f5", ["d", "p", "q"]].isna().all()


def test_intervals_cover_the_true_d_when_surgeons_differ():
    people, features = noise_table(0, 2000, surgeons=12)
    rng, surgeon = np.random.default_rng(1), people["surgeon"].astype(int).to_numpy()
    good = rng.normal(size=12)[surgeon] + rng.normal(size=138) > 0
    features = (features + rng.normal(size=(12, 2000))[surgeon]) / 2**0.5 + 0.5 * good[:, None]
    table = associations(study_data(people, features, good))
    assert 0.93 < ((table["low"] < 0.5) & (table["high"] > 0.5)).mean() < 0.99


def test_adjusting_for_age_removes_what_age_explains_and_keeps_the_rest():
    people, features = noise_table(0, 4)
    age = np.random.default_rng(1).normal(size=138)
    good = features.pop("f3") - 1.5 * age > 0
    features = features.assign(f1=0.5 * features["f1"] + age, f2=features["f2"] + 1.5 * good)
    table = associations(study_data(people, features, good, covariates={"age": np.r_[np.nan, age[1:]]}))
    assert table.loc["f1", "q_unadjusted"] < 0.001
    assert table.loc["f1", "low"] < 0 < table.loc["f1", "high"]
    assert table.loc["f2", "low"] < 1.5 < table.loc["f2", "high"]
    assert (table.loc["f2", "q"] < 0.01, table.loc["f2", "cases"]) == (True, 138)


def test_one_good_surgeon_proves_nothing_and_a_copy_of_the_outcome_is_not_missed():
    people, features = noise_table(0, 3)
    alone = people["surgeon"] == "0"
    assert associations(study_data(people, features.add(3 * alone, axis=0), alone))["p"].isna().all()
    good = features["f1"] > 0
    assert associations(study_data(people, features.assign(f2=1.0 * good), good)).loc["f2", "q"] < 1e-9


@pytest.mark.parametrize(("pairs", "exact_p"), [(1, np.nan), (2, 0.5), (4, 0.125), (12, 2 / 2**12)])
def test_an_exact_fit_within_a_few_surgeons_has_the_p_of_a_sign_test(pairs, exact_p):
    """Each surgeon has two cases. In the other surgeons' two, the outcome is the same and so is the count."""
    surgeons = np.arange(60) // 2
    good = 1.0 * np.where(surgeons < pairs, np.arange(60) % 2, surgeons % 2)
    row = associations(study_of("binary", good, surgeons, (surgeons % 3 + good)[:, None])).iloc[0]
    assert row["p_within"] == pytest.approx(exact_p, nan_ok=True)
    assert (row["low_within"] > 0) == (exact_p < 0.05)


def test_the_papers_table_is_reproduced(shared):
    published = pd.read_csv(shared / "oracles/concordance_table.csv", index_col=["source", "feature"])
    people, _ = noise_table(0, 1)
    rng, tables = np.random.default_rng(0), {}

    def sample(row, group):
        return row[f"{group}_mean"] + row[f"{group}_sd"] * stats.zscore(rng.normal(size=int(row[f"{group}_n"])), ddof=1)

    for source in ("predicted", "manual"):
        rows = published.loc[source]
        features = {name: np.r_[sample(row, "poor"), sample(row, "good")] for name, row in rows.iterrows()}
        tables[source] = associations(study_data(people, pd.DataFrame(features, people.index), np.arange(138) >= 96))
        assert tables[source]["p_paper"][rows.index].tolist() == pytest.approx(rows["published_p"].tolist(), abs=0.002)
    figures, _ = compare_associations(tables["predicted"], tables["manual"], 138)
    assert figures.overlap == 25
    assert dict(figures.shared_top) == pytest.approx(
        {"features": 25, "sign_agreement": 1, "correlation": 0.960, "mean_absolute_difference": 0.073}, abs=0.0005
    )


def test_unrelated_sources_share_few_top_features_and_equal_ones_share_all():
    good = np.arange(138) < 42
    one, other = (associations(study_data(*noise_table(seed, 1000), good)) for seed in (0, 1))
    figures, _ = compare_associations(one, other, 138)
    assert figures.overlap < 10
    assert abs(figures.all_features.correlation) < 0.1
    assert compare_associations(one, one, 138)[0].overlap == 50


def test_a_feature_that_is_right_in_rank_but_not_in_size_is_not_trusted():
    people, annotated = noise_table(0, 3)
    wobble = np.random.default_rng(1).normal(size=138)
    predicted = annotated.assign(f0=annotated["f0"] + 0.2 * wobble, f1=annotated["f1"] + 3, f2=wobble, f3=0.0)
    table = feature_agreement(predicted, annotated.assign(f3=0.0), people["surgeon"].to_numpy())
    assert table["grade"].to_dict() == {"f0": "good", "f1": "poor", "f2": "poor"}
    variance = annotated["f1"].var(ddof=0)
    assert table["concordance"]["f1"] == pytest.approx(2 * variance / (2 * variance + 9))


def test_a_feature_that_the_recogniser_mostly_misses_is_not_trusted():
    people, annotated = noise_table(0, 3)
    predicted = annotated.mask(np.arange(138)[:, None] < [5, 25, 100])
    table = feature_agreement(predicted, annotated, people["surgeon"].to_numpy())
    assert table["grade"].to_dict() == {"f0": "good", "f1": "moderate", "f2": "poor"}
