from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import logit
from simulated_tables import study_of, values_of
from test_validity import QUICK

from surgest.outcomes.cross_validation.outer_loop import fit_model
from surgest.outcomes.kinds.registry import KINDS


def cohort(kind, seed, cases, weight=0.8, level=0.0):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(cases, 5))
    latent = level + weight * features[:, 0] + (1 - weight**2) ** 0.5 * rng.normal(size=cases)
    horizon = {"horizon": 60} if kind == "time_to_event" else {}
    return study_of(kind, values_of(kind, latent, rng), np.arange(cases) % 10, features, **horizon)


@pytest.mark.parametrize("kind", KINDS)
def test_a_recalibrated_model_ranks_as_before_and_is_right_in_level_and_slope_at_the_new_site(kind):
    start = fit_model(cohort(kind, 0, 400), QUICK, 0).best
    site, later = (cohort(kind, seed, 1500, weight=0.45, level=0.6) for seed in (1, 2))
    model = fit_model(replace(site, start=start), QUICK, 0).best
    before, after = (each.predict(later.features) for each in (start, model))
    observed = later.kind.observed(later.values)
    errors = [abs((each - observed).mean()) / observed.std() for each in (before, after)]
    slopes = [later.kind.scoring.calibration_slope(later.values, each) for each in (before, after)]
    assert (before.argsort() == after.argsort()).all()
    assert (errors[0] > 0.3, errors[1] < 0.08) == (True, True)
    assert (slopes[0] < 0.7, slopes[1]) == (True, pytest.approx(1, abs=0.2))


def test_with_many_cases_it_is_logistic_recalibration():
    start, site = fit_model(cohort("binary", 0, 400), QUICK, 0).best, cohort("binary", 1, 5000, 0.45, 0.6)
    expected = sm.Logit(site.values, sm.add_constant(logit(start.predict(site.features)))).fit(disp=False).predict()
    assert fit_model(replace(site, start=start), QUICK, 0).best.predict(site.features) == pytest.approx(
        expected, abs=0.003
    )
