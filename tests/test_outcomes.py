import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from surgest.bootstrap import interval
from surgest.outcomes.cross_validation import cross_validate, measure, obstacle
from surgest.outcomes.settings import Outcome, OutcomeModelSettings

BINARY, CONTINUOUS = (Outcome(kind=kind, better="higher") for kind in ("binary", "continuous"))
SURGEONS = np.repeat(np.arange(20), 7)


def noise(seed, columns=1000):
    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(len(SURGEONS), columns))).add_prefix("f")
    return table.rename(columns={"f0": "span_s"})


def study(features, values, outcome):
    cases = pd.DataFrame({"value": np.asarray(values, float), "fold": SURGEONS % 4, "cluster": SURGEONS})
    return cross_validate(features, cases, outcome, OutcomeModelSettings(), 0)


def test_screening_a_thousand_noise_features_finds_nothing():
    values = np.random.default_rng(99).random(len(SURGEONS)) < 0.5
    aucs = [roc_auc_score(values, study(noise(seed), values, BINARY)["model"]) for seed in range(5)]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.07)


def test_a_planted_effect_is_found_and_the_measures_agree_with_the_libraries():
    features = noise(0)
    score = features["f7"] + np.random.default_rng(1).normal(0, 0.5, len(SURGEONS))
    rows = study(features, score > 0, BINARY)
    figures = measure(rows, BINARY, 0)
    assert figures["auc"] == pytest.approx(roc_auc_score(rows["value"], rows["model"]))
    assert figures["interval"]["low"] > 0.7 > figures["length_alone"]["auc"]
    rows = study(features, score, CONTINUOUS)
    figures = measure(rows, CONTINUOUS, 0)
    assert figures["spearman"] == pytest.approx(spearmanr(rows["value"], rows["model"]).statistic)
    assert figures["spearman"] > 0.6
    assert figures["mae"] < figures["training_mean"]["mae"]


def test_a_folds_outcomes_cannot_reach_its_predictions():
    features, values, own = noise(0, 50), np.random.default_rng(1).normal(size=len(SURGEONS)), SURGEONS % 4 == 0
    before, after = (study(features, each, CONTINUOUS)["model"] for each in (values, np.where(own, -values, values)))
    assert before[own].equals(after[own])
    assert not before[~own].equals(after[~own])


@pytest.mark.parametrize(
    ("values", "folds", "cause"),
    [
        ([0, 1] * 4, [1, 2] * 4, "at least 10"),
        ([1] * 12, [1, 2] * 6, "same value"),
        ([0, 1] * 6, [1, 2, 3, 4] * 3, "leaves 9 cases"),
    ],
)
def test_a_study_that_cannot_be_run_says_why(values, folds, cause):
    assert cause in obstacle(pd.DataFrame({"value": values, "fold": folds}), OutcomeModelSettings())


def test_intervals_resample_surgeons_so_that_copies_of_a_case_add_nothing():
    values = np.random.default_rng(0).normal(size=10)
    copies = np.repeat(values, 50)
    once = interval(lambda rows: values[rows].mean(), np.arange(10), 0)
    assert interval(lambda rows: copies[rows].mean(), np.repeat(np.arange(10), 50), 0) == pytest.approx(once)
