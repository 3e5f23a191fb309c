import numpy as np
import pandas as pd
import pytest
from scipy.stats import t

from surgest.stats.bootstrap import bootstrap_means, bounds


def test_copies_of_a_case_add_nothing():
    values = np.random.default_rng(0).normal(size=10)
    copies = np.repeat(values, 50)
    once = bounds(lambda rows: values[rows].mean(), np.arange(10), 0)
    assert bounds(lambda rows: copies[rows].mean(), np.repeat(np.arange(10), 50), 0) == pytest.approx(once)


def test_with_eight_surgeons_an_interval_is_as_wide_as_students():
    ratios = []
    for values in np.random.default_rng(0).normal(size=(10, 8)):
        width = np.ptp(bounds(lambda rows, values=values: values[rows].mean(), np.arange(8), 0))
        ratios.append(width / (2 * t.ppf(0.975, 7) * values.std(ddof=1) / 8**0.5))
    assert np.mean(ratios) == pytest.approx(1, abs=0.08)


def test_a_mean_leaves_out_undefined_values_and_lies_within_its_interval():
    table = pd.DataFrame({"score": [1, 2, 3, 4, 5, np.nan]})
    estimate = bootstrap_means(table, np.arange(6), 0)["score"]
    assert estimate.low < estimate.value == 3 < estimate.high


def test_three_surgeons_give_no_interval():
    assert np.isnan(bounds(lambda rows: rows.mean(), np.arange(30) % 3, 0)).all()


def test_a_repeated_draw_is_computed_once_and_gives_the_same_bounds():
    values, groups, calls = np.random.default_rng(0).normal(size=30), np.arange(30) % 5, []

    def mean(rows):
        calls.append(rows)
        return values[rows].mean()

    every_time = bounds(mean, groups, 0, deciding_groups=50, random=True)
    assert len(calls) == 1000
    assert bounds(mean, groups, 0, deciding_groups=50) == pytest.approx(every_time)
    # Five groups can be drawn in 126 ways.
    assert len(calls) <= 1000 + 126
