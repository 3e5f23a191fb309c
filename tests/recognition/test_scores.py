import json

import numpy as np
import pytest
from builders import in_a_row, timeline, write

from surgest import InputError, Probabilities, Taxonomy, score_timelines
from surgest.recognition.evaluation import Prediction, mean_auc


@pytest.mark.parametrize(("flags", "key"), [((), "mean_of_cases"), (("--pooled",), "pooled")])
def test_scores_match_those_of_ms_tcn(shared, surgest, flags, key):
    folder = shared / "oracles/scores"
    expected = json.loads((folder / "expected.json").read_text())
    done = surgest("score", folder / "truth.csv", folder / "predicted.csv", "--fps", expected["fps"], *flags)
    assert json.loads(done.out) == pytest.approx(expected[key], abs=0.01)


def test_scores_worked_by_hand():
    # The predicted runs overlap their true ones by 1/4, -, 1/2 (already claimed at the two lower bars), and 1.
    scores = score_timelines({"a": in_a_row("aaaabbbb")}, {"a": in_a_row("acaabbbb")}, 1)
    assert scores == pytest.approx({"accuracy": 87.5, "edit": 50, "f1_10": 200 / 3, "f1_25": 200 / 3, "f1_50": 200 / 3})
    scores = score_timelines({"a": in_a_row("aaaaabbb")}, {"a": in_a_row("abbbbbbb")}, 1)
    assert scores == pytest.approx({"accuracy": 50, "edit": 100, "f1_10": 100, "f1_25": 50, "f1_50": 0})


def test_unlabelled_and_excluded_time_is_dropped():
    truth = timeline((0, 2, "p"), (4, 5, "X"), (5, 7, "c"))
    scores = score_timelines({"a": truth}, {"a": in_a_row("ppgggcc")}, 1, taxonomy=Taxonomy.named("dissection"))
    assert set(scores.values()) == {100}


def test_time_left_unpredicted_counts_as_wrong():
    assert score_timelines({"a": in_a_row("pppp")}, {"a": in_a_row("p")}, 1)["accuracy"] == 25


def test_a_case_with_no_prediction_is_an_error():
    with pytest.raises(InputError, match="'b'"):
        score_timelines({"a": in_a_row("p"), "b": in_a_row("p")}, {"a": in_a_row("p")}, 1)


def test_two_files_of_one_case_need_no_ids(tmp_path, surgest):
    files = [write(tmp_path / name, "start_s,end_s,label\n0,1,p\n") for name in ("truth.csv", "timeline.csv")]
    assert json.loads(surgest("score", *files, "--fps", 5).out)["accuracy"] == 100


def test_auc_is_the_mean_over_the_labels_present():
    values = np.array([[0.9, 0.1, 0.0], [0.4, 0.1, 0.5], [0.5, 0.5, 0.0], [0.1, 0.9, 0.0], [0.0, 0.0, 1.0]])
    assert mean_auc(np.array([0, 0, 1, 1, -1]), values) == pytest.approx((0.75 + 1) / 2)
    assert np.isnan(mean_auc(np.zeros(5, int), values))


def test_gestures_are_counted_with_their_repeats():
    probabilities = Probabilities.on_grid(np.arange(6), np.eye(2)[[0, 0, 0, 0, 1, 1]], ("p", "c"), 1)
    scores = Prediction(
        in_a_row("pp", 2), probabilities, timeline((0, 2, "p", 0.9), (2, 4, "p", 0.8), (4, 6, "c", 0.7))
    ).scores()
    assert (scores["true_gestures"], scores["predicted_gestures"], scores["judged_gestures"]) == (2, 3, 2)
