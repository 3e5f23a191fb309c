import itertools

import numpy as np
import pytest
from builders import in_a_row, timeline, triples
from scipy.special import expit

from surgest import Probabilities
from surgest.recognition.calibration import Calibration, calibration_error, reliability
from surgest.recognition.evaluation import Prediction
from surgest.recognition.out_of_distribution import OutOfDistributionDetector
from surgest.recognition.segmenter.decoding import Evidence, decode
from surgest.recognition.segmenter.priors import GesturePriors
from surgest.recognition.segmenter.settings import DecodingSettings
from surgest.recognition.segmenter.viterbi import viterbi

LABELS = ("a", "b", "c")


def evidence(rows, cuts=(), samples=None):
    values = np.repeat([row for row, _ in rows], [count for _, count in rows], axis=0)
    boundaries = np.full((len(values), 2), -5.0)
    for cut in cuts:
        boundaries[cut, 0] = boundaries[cut - 1, 1] = 3
    samples = np.arange(len(values)) if samples is None else samples
    return Evidence(Probabilities.on_grid(samples, values, LABELS, 5), boundaries)


@pytest.mark.parametrize("seed", range(20))
def test_the_search_finds_what_trying_every_timeline_finds(seed):
    rng, n, ages = np.random.default_rng(seed), 7, 3
    scores, cuts, first, follows = (rng.normal(size=size) for size in ((n, 2), n, 2, (2, 2)))
    cuts -= seed % 4
    ending = rng.uniform(0.1, 0.9, (2, ages))

    def worth(gestures):
        total = first[gestures[0][2]] + sum(cuts[b[0]] + follows[a[2], b[2]] for a, b in itertools.pairwise(gestures))
        for start, stop, label in gestures:
            chances = ending[label, np.minimum(np.arange(stop - start), ages - 1)]
            total += scores[start:stop, label].sum() + np.log1p(-chances[:-1]).sum() + (stop < n) * np.log(chances[-1])
        return total

    every = [
        list(zip((0, *inner), (*inner, n), labels, strict=True))
        for count in range(n)
        for inner in itertools.combinations(range(1, n), count)
        for labels in itertools.product(range(2), repeat=count + 1)
    ]
    assert viterbi(scores, cuts, first, follows, ending) == max(every, key=worth)


def test_priors_are_counted_from_timelines():
    priors = GesturePriors.learn([in_a_row("aab" * 100, 2)], LABELS)
    assert priors.transitions[0] == pytest.approx([0.5, 0.5, 0], abs=0.01)
    assert priors.median_s == pytest.approx([2, 2, 2])


def test_the_usual_order_settles_a_doubtful_gesture_and_a_flicker_is_dropped():
    priors = GesturePriors.learn([in_a_row("abc" * 30, 2)], LABELS)
    rows = [([0.9, 0.05, 0.05], 4), ([0.2, 0.1, 0.7], 1), ([0.9, 0.05, 0.05], 5), ([0.1, 0.42, 0.48], 10)]
    found = evidence([*rows, ([0.05, 0.05, 0.9], 10)], cuts=[10, 20])
    assert triples(decode(found, priors, DecodingSettings())) == [(0, 2, "a"), (2, 4, "b"), (4, 6, "c")]
    assert "".join(each.label for each in decode(found, priors, DecodingSettings(method="frames"))) == "acac"


@pytest.mark.parametrize("method", ["viterbi", "voting"])
def test_the_boundary_heads_split_a_gesture_from_its_repeat(method):
    priors = GesturePriors.learn([in_a_row("aabc" * 30, 2)], LABELS)
    found = decode(evidence([([0.9, 0.05, 0.05], 20)], cuts=[8]), priors, DecodingSettings(method=method))
    assert triples(found) == [(0, 1.6, "a"), (1.6, 4, "a")]


def test_a_gesture_may_last_far_longer_than_any_seen_but_never_crosses_a_windows_edge():
    priors = GesturePriors.learn([in_a_row("abc" * 30, 20)], LABELS)
    found = evidence([([0.98, 0.01, 0.01], 401)], samples=np.r_[0:400, 500])
    assert triples(decode(found, priors, DecodingSettings())) == [(0, 80, "a"), (100, 100.2, "a")]


def test_repeat_boundaries_are_matched_once_within_half_a_second():
    truth = timeline((0, 2, "a"), (2, 4, "a"), (4.4, 6, "a"), (6, 8, "b"), (8, 10, "b"))
    edges = [0, 1.6, 2.2, 4.6, 6, 8.6, 10, 14, 16]
    predicted = timeline(
        *((*span, label, 1.0) for span, label in zip(itertools.pairwise(edges), "aaaabbcc", strict=True))
    )
    scores = Prediction(truth, evidence([([1, 0, 0], 80)]).probabilities, predicted).scores()
    assert [scores[f"{kind}_repeats"] for kind in ("true", "predicted", "found")] == [3, 4, 2]


def test_calibration_undoes_overconfidence_on_new_gestures():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(1, 1.5, 8000)
    stated, right = expit(3 * log_odds), rng.random(8000) < expit(log_odds)
    calibration = Calibration.fit(stated[:4000], right[:4000])
    calibrated = np.array([calibration.apply(each) for each in stated[4000:]])
    assert calibration_error(reliability(stated[4000:], right[4000:])) > 0.1
    assert calibration_error(reliability(calibrated, right[4000:])) < 0.03


TASK, SMALL_SITE, OTHER_TASK = np.random.default_rng(0).random((3, 50))
BLACK = np.zeros((600, 50))


def video(pattern, seed):
    rng = np.random.default_rng(seed)
    return pattern + rng.normal(0, 0.05, 50) + rng.normal(0, 0.3, (600, 50))


def test_a_video_is_out_of_distribution_if_its_pattern_differs_but_not_if_it_is_brisker_or_from_a_small_site():
    videos = [video(TASK if seed < 60 else SMALL_SITE, seed) for seed in range(62)]
    detector = OutOfDistributionDetector.learn(videos, ["large"] * 60 + ["small"] * 2, list("ABCD") * 15 + ["E", "F"])
    assert not any(map(detector.is_out_of_distribution, [video(TASK, 99), 2 * video(TASK, 99), videos[-1]]))
    assert all(map(detector.is_out_of_distribution, [video(OTHER_TASK, 99), BLACK, np.vstack([videos[0], BLACK])]))


@pytest.mark.parametrize("videos", [[video(TASK, 0)], [video(TASK, 0), video(TASK, 1), BLACK, BLACK]])
def test_a_black_screen_is_out_of_distribution_whatever_the_training_videos(videos):
    assert OutOfDistributionDetector.learn(videos, ["site"] * len(videos), ["A"] * len(videos)).is_out_of_distribution(
        BLACK
    )
