"""The ratios' regressions against R 4.2, on features that make plain Newton steps diverge."""

import numpy as np
import pytest
from simulated_tables import study_of, values_of
from test_primary_effects import effect

from surgest.stats.survival import signed_times

RATIOS = ["binary", "ordinal", "time_to_event"]


def skewed(kind, seed):
    """Return a study of a skewed feature. Times are rounded to tens, so that most are tied."""
    rng = np.random.default_rng(seed)
    feature, age = np.exp(1.5 * rng.normal(size=120)), rng.normal(size=120)
    latent = -0.8 * (feature - feature.mean()) / feature.std() + 0.3 * age + rng.normal(size=120)
    values = values_of(kind, latent.clip(-6, 6), rng)
    values = np.sign(values + 0.5) * np.ceil((np.abs(values) + 1) / 10) if kind == "time_to_event" else values
    return study_of(kind, values, None, feature[:, None], {"age": age})


# From glm, MASS::polr and survival::coxph: the coefficient, its standard error, and cox.zph's p.
@pytest.mark.parametrize(
    ("kind", "seed", "expected"),
    [
        ("binary", 0, [-0.43134, 0.12839]),
        ("ordinal", 0, [-0.34115, 0.083447]),
        ("time_to_event", 1, [0.18858, 0.029129, 0.06311]),
        ("time_to_event", 3, [0.026198, 0.0062617, 0.72772]),
        ("time_to_event", 4, [0.10734, 0.01871, 0.059704]),
    ],
)
def test_a_skewed_feature_gets_rs_estimate(kind, seed, expected):
    found = effect(skewed(kind, seed))
    figures = [np.log(found["estimate"]), found["model_error"], found["assumption_p"]][: len(expected)]
    assert (figures, found["penalised"]) == (pytest.approx(expected, rel=1e-3), False)


def test_firths_odds_ratio_of_a_table_with_an_empty_cell_adds_a_half_to_each():
    exposed, values = np.repeat([1.0, 0, 0], [8, 30, 42]), np.repeat([1.0, 1, 0], [8, 30, 42])
    found = effect(study_of("binary", values, None, exposed[:, None]))
    assert (found["estimate"], found["penalised"]) == (pytest.approx(8.5 / 0.5 * 42.5 / 30.5, rel=1e-3), True)


def test_firths_hazard_ratio_of_two_cases_is_three():
    """The penalised likelihood of one event among two at risk is r^1.5 / (1 + r)^2."""
    pairs = np.arange(20) // 2
    times, exposed = signed_times(1.0 + np.arange(20) % 2, np.arange(20) == 0), 1.0 * (np.arange(20) % 2 == 0)
    data = study_of("time_to_event", times, pairs, exposed[:, None])
    assert np.exp(data.kind.effect.fit(times, exposed[:, None], pairs).coefficient) == pytest.approx(3, rel=1e-3)


@pytest.mark.parametrize("kind", RATIOS)
@pytest.mark.parametrize("exposed", [20, None])
def test_a_feature_that_separates_the_outcomes_gets_a_finite_ratio_on_the_right_side(kind, exposed):
    rng = np.random.default_rng(0)
    values = values_of(kind, np.sort(rng.normal(size=80)), rng)
    # The cases with the highest outcomes have the feature, or it follows the outcome throughout.
    feature = np.arange(80) >= 80 - exposed if exposed else np.abs(values) + (values < 0) / 2
    values[feature & (kind == "time_to_event") if exposed else []] = -500
    data = study_of(kind, values, None, 1.0 * feature[:, None])
    found = effect(data)
    assert (found["problem"], found["penalised"], found["p"] < 0.05) == ("", True, True)
    assert 0 < data.kind.effect.sign * np.log(found["estimate_per_sd"]) < np.inf
