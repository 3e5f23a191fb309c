import io

import numpy as np
import pandas as pd
import pytest
import ruptures
from builders import noisy_probabilities, triples, write

from surgest import Probabilities, segment_probabilities
from surgest.core.timeline import WHOLE_RECORDING, Span
from surgest.recognition.change_point_model import ChangePointSettings
from surgest.recognition.change_points import fit_change_points, predict_timeline


def steps(*rows, samples=None):
    values = np.repeat(rows, 10, axis=0)
    return Probabilities.on_grid(np.arange(len(values)) if samples is None else samples, values, ("p", "c"), 5)


@pytest.mark.parametrize("penalty", [0.1, 0.5, 3])
def test_segment_finds_the_cuts_of_pelt(tmp_path, surgest, penalty):
    probabilities, _ = noisy_probabilities(0, 1200, noise=1.5)
    done = surgest("segment", write(tmp_path / "p.csv", probabilities.to_csv()), "--penalty", penalty)
    found = set(np.rint(pd.read_csv(io.StringIO(done.out))["end_s"] * 5))
    reference = set(ruptures.Pelt("rbf", jump=1).fit(probabilities.values).predict(penalty))
    assert len(reference) > 50
    assert len(found & reference) >= 0.99 * len(found | reference)


def test_a_repeat_stays_a_gesture_of_its_own():
    found = segment_probabilities(steps([0.95, 0.05], [0.6, 0.4], [0.1, 0.9]))
    assert triples(found) == [(0, 2, "p"), (2, 4, "p"), (4, 6, "c")]
    assert [gesture.confidence for gesture in found] == pytest.approx([0.95, 0.6, 0.9])


def test_weights_act_on_a_segments_mean():
    found = segment_probabilities(steps([0.95, 0.05], [0.6, 0.4]), weights={"c": 2})
    assert [gesture.label for gesture in found] == ["p", "c"]


def test_no_gesture_crosses_time_outside_the_window():
    probabilities = steps([1, 0], [1, 0], samples=np.r_[0:10, 50:60])
    assert triples(segment_probabilities(probabilities)) == [(0, 2, "p"), (10, 12, "p")]


def test_a_timeline_ends_with_its_video():
    model = fit_change_points([noisy_probabilities(0, 100)], ChangePointSettings())
    probabilities, _ = noisy_probabilities(1, 100)
    assert predict_timeline(probabilities, model, (Span(0, 19.84),)).gestures[-1].end_s == 19.84


@pytest.mark.parametrize("mean_length", [10, 60])
def test_the_fitted_penalty_gives_the_true_count_on_a_new_case(mean_length):
    *validation, (probabilities, truth) = (noisy_probabilities(seed, 2000, 6, mean_length, 1.5) for seed in range(3))
    model = fit_change_points(validation, ChangePointSettings())
    assert len(predict_timeline(probabilities, model, WHOLE_RECORDING)) == pytest.approx(len(truth), rel=0.15)


def test_fitted_weights_undo_a_bias_against_one_label():
    probabilities, truth = noisy_probabilities(0, 3000)
    values = probabilities.values * [0.05, 1, 1, 1, 1, 1]
    biased = Probabilities(probabilities.times_s, values / values.sum(1, keepdims=True), probabilities.labels, 0.2)
    weights = fit_change_points([(biased, truth)], ChangePointSettings()).weights
    assert weights["a"] > 3 * max(weights[label] for label in "bcdef")
