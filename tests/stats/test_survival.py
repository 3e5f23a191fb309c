import numpy as np
import pandas as pd
import pytest
from simulated_tables import Design
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight

from surgest.outcomes.measures.curves import EVERYONE, kaplan_meier_curves
from surgest.outcomes.measures.pairs import censored_concordance
from surgest.outcomes.regression.objectives import CumulativeLogit, PartialLikelihood
from surgest.outcomes.regression.ridge import fit_ridge
from surgest.stats.survival import LifeTable, signed_times, times_and_events

DATA = Design("time_to_event", 10, 30, signal=0.5, features=3).cohort(0)


def test_a_censored_time_of_zero_stays_censored():
    times, seen = times_and_events(signed_times(np.array([0.0, 0, 2, 2]), np.array([1, 0, 1, 0])))
    assert (times.tolist(), seen.tolist()) == ([0, 0, 2, 2], [True, False, True, False])


def test_the_unpenalised_linear_model_is_cox_regression_with_efrons_ties():
    times, seen = times_and_events(DATA.values)
    times, features = np.ceil(times / 30) + 1, DATA.features.to_numpy()
    weights, _ = fit_ridge(features, PartialLikelihood(signed_times(times, seen)), 0)
    assert -weights[1:] == pytest.approx(PHReg(times, features, seen, ties="efron").fit().params, abs=1e-3)


def test_the_ordinal_objective_recovers_proportional_odds():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20000, 1))
    objective = CumulativeLogit(1.0 * np.searchsorted([-1, 0.5, 2], 1.5 * x[:, 0] + rng.logistic(size=20000)))
    (_, slope), _ = fit_ridge(x, objective, 0)
    assert [slope, *objective.intercepts(slope * x[:, 0])] == pytest.approx([1.5, 1, -0.5, -2], abs=0.06)


def test_the_curve_and_its_numbers_at_risk_agree_with_statsmodels():
    curves = kaplan_meier_curves(DATA.cases.assign(prediction=DATA.features["f0"]))
    ours, library = (
        curves.query("group == @EVERYONE and events > 0", local_dict={"EVERYONE": EVERYONE}),
        SurvfuncRight(*times_and_events(DATA.values)),
    )
    assert ours["survival"].tolist() == pytest.approx(library.surv_prob)
    assert ours["at_risk"].tolist() == library.n_risk.tolist()
    error = np.log(np.log(ours["low"]) / np.log(ours["survival"])) / 1.96 * -np.log(ours["survival"]) * ours["survival"]
    assert error.tolist()[:-1] == pytest.approx(library.surv_prob_se[:-1])
    assert curves.groupby("group")["at_risk"].max().tolist() == [300, 100, 100, 100]


def test_pseudo_values_are_the_jackknifes_and_without_censoring_the_outcome_itself():
    values = DATA.values
    whole, found = LifeTable.of(values).survival(80), LifeTable.of(values).pseudo_values(values, 80)
    exact = [300 * whole - 299 * LifeTable.of(np.delete(values, index)).survival(80) for index in range(300)]
    assert (found, found.mean()) == (pytest.approx(exact, abs=0.02), pytest.approx(whole))
    assert LifeTable.of(np.abs(values)).pseudo_values(np.abs(values), 80) == pytest.approx(1.0 * (np.abs(values) > 80))


def test_heavy_censoring_raises_harrells_c_but_not_unos():
    rng = np.random.default_rng(0)
    score = rng.normal(size=3000)
    times, ends = rng.exponential(np.exp(1.5 * score)), rng.exponential(0.7, 3000)
    values = signed_times(np.minimum(times, ends), times <= ends)
    truth = censored_concordance(times, 1.5).of(score)
    assert censored_concordance(values, 1.5).of(score) == pytest.approx(truth, abs=0.005)
    assert censored_concordance(values).of(score) > truth + 0.01


def test_a_case_censored_before_the_horizon_has_neither_the_good_nor_the_poor_outcome():
    above = DATA.kind.above(pd.Series([10, -10, 50, -50, 60, np.nan]).to_numpy(), 50)
    assert above.tolist() == pytest.approx([0, np.nan, 0, 1, 1, np.nan], nan_ok=True)
