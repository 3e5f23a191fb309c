"""The phase model, on simulated logits and patches of operations with seven phases."""

from dataclasses import replace

import numpy as np
import pytest

from surgest import InputError, Taxonomy
from surgest.core.timeline import WHOLE_RECORDING
from surgest.encoders.encoding import Encoding
from surgest.encoders.image_model import PATCHES
from surgest.ops.served_models import ServedRecogniser
from surgest.recognition.phases.decoding import decode
from surgest.recognition.phases.edges import phase_edges
from surgest.recognition.phases.method import PhaseMethod
from surgest.recognition.phases.order import PhaseOrder
from surgest.recognition.phases.settings import PhaseModelSettings
from surgest.recognition.probabilities import Probabilities
from surgest.recognition.recogniser import Training, TrainingCase

LABELS = ("a", "b", "c", "d", "e", "f", "g", "out_of_body")
USUAL = np.array([15, 60, 15, 50, 10, 20, 10])
STEP_S = 10


def operation(seed, lengths=USUAL, spread=0.4):
    """Return the label of each sample."""
    return np.repeat(np.arange(7), np.ceil(lengths * np.random.default_rng(seed).lognormal(0, spread, 7)).astype(int))


def timeline(labels):
    return Probabilities.on_grid(np.arange(len(labels)), np.eye(8)[labels], LABELS, 1 / STEP_S).likeliest_timeline()


def order_of(*operations):
    return PhaseOrder.learn(list(map(timeline, operations)), LABELS)


def seen(labels, strength=2.0, seed=0):
    """Return logits whose likeliest label is wrong in about a third of the pictures."""
    return strength * np.eye(8)[labels] + np.random.default_rng(seed).normal(size=(len(labels), 8))


ORDER = order_of(*map(operation, range(3)))


def sequence(labels):
    return "".join(each.label[0] for each in timeline(labels))


def test_three_operations_teach_what_begins_and_ends_one_and_what_recurs():
    assert (np.argmax(ORDER.first), np.argmax(ORDER.last)) == (0, 6)
    assert ORDER.transitions[5][0] < 1e-3 < ORDER.transitions[1][3] < 0.1 < 0.9 < ORDER.transitions[1][2]
    again = np.r_[operation(0)[:-5], [5] * 9, [6] * 5]
    assert order_of(again, operation(1), operation(2)).transitions[6][5] > 10 * ORDER.transitions[6][5]


def test_pictures_that_look_like_the_first_phase_late_in_an_operation_do_not_bring_it_back():
    logits = seen(true := operation(5))
    late = np.flatnonzero(true == 5)[5:12]
    logits[late] = seen(np.zeros(len(late), int), 4)
    labels = decode(logits, 0.3, ORDER, STEP_S)[1]
    assert sequence(labels) == "abcdefg"
    assert np.mean(labels == true) > 0.9


@pytest.mark.parametrize(
    "true",
    [
        operation(5, USUAL * [1, 7, 1, 1, 1, 1, 1]),
        operation(5)[:70],
        operation(5)[90:],
        operation(5)[50:120],
        operation(5)[operation(5) != 1],
    ],
    ids=["a very long step", "cut at its end", "cut at its start", "cut at both", "no step"],
)
def test_an_unusual_recording_is_labelled_as_its_pictures_show(true):
    labels = decode(seen(true), 0.3, ORDER, STEP_S)[1]
    assert sequence(labels) == sequence(true)
    assert np.mean(labels == true) > 0.9


def test_a_short_phase_whose_place_is_in_doubt_is_kept_in_its_order():
    logits = seen(true := operation(5))
    logits[(true >= 1) & (true <= 3), 1:4] = 2, 1.5, 2
    chances, labels = decode(logits, 0, ORDER, STEP_S)
    assert "c" not in sequence(chances.argmax(axis=1))
    assert sequence(labels) == "abcdefg"


def test_time_outside_the_body_interrupts_a_phase_and_is_no_way_back():
    def interrupted(labels, at):
        return np.insert(labels, at, [7] * 4)

    order, true = order_of(interrupted(operation(0), 5), operation(1), operation(2)), interrupted(operation(5), 110)
    logits = seen(true) + 8 * np.eye(8)[true] * (true == 7)[:, None]
    assert sequence(decode(logits, 0.3, order, STEP_S)[1]) == sequence(true) == "abcdodefg"


def test_the_intervals_of_edges_hold_the_truth_and_widen_with_a_patients_bias():
    def intervals(seed, bias_sd):
        logits = seen(true := operation(seed), 1.2, seed) + np.random.default_rng([seed, 1]).normal(0, bias_sd, 8)
        chances, labels = decode(logits, bias_sd, ORDER, STEP_S)
        probabilities = Probabilities.on_grid(np.arange(len(true)), chances, LABELS, 1 / STEP_S)
        starts_s = {each.label: each.start_s for each in timeline(true)}
        edges = phase_edges(probabilities, timeline(labels))
        return [
            (each.earliest_s <= starts_s[each.after] <= each.latest_s, each.latest_s - each.earliest_s)
            for each in edges
        ]

    (held, width_s), (held_biased, wider_s) = (
        np.mean([row for seed in range(10, 22) for row in intervals(seed, bias_sd)], axis=0) for bias_sd in (0, 0.3)
    )
    assert min(held, held_biased) > 0.8
    assert width_s < wider_s < STEP_S * USUAL.sum() / 4


def with_instruments(seed):
    """Return an operation whose every picture shows its phase in one patch of 24, wherever that lies."""
    rng, true = np.random.default_rng(seed), operation(seed)
    tips = np.linalg.qr(np.random.default_rng(0).normal(size=(128, 7)))[0].T
    tokens = rng.normal(size=(len(true), 25, 128)) + 1
    tokens[np.arange(len(true)), rng.integers(1, 25, len(true))] += 8 * tips[true]
    pictures = Encoding.of(np.arange(len(true)), tokens.reshape(len(true), -1))
    return TrainingCase([pictures], true, true, "site", str(seed), True)


def test_patches_show_the_instrument_that_their_summary_drowns_and_the_model_is_the_same_once_saved(tmp_path):
    method = PhaseMethod(settings=PhaseModelSettings(encoders=[PATCHES.model_copy(update={"grid": (4, 6)})]))
    training = Training(list(map(with_instruments, range(3))), Taxonomy(labels=list(LABELS)), 1 / STEP_S, seed=0)
    model, test = method.fit(training)[0], with_instruments(9)
    with_patches, without = (
        np.mean(each.probabilities(test.encodings).values.argmax(axis=1) == test.labels)
        for each in (model, replace(model, patch_weights={}))
    )
    assert with_patches > without + 0.25
    model.save(tmp_path)
    loaded, (pictures,) = method.load(tmp_path), test.encodings
    found = loaded.recognise([pictures], WHOLE_RECORDING)[1]
    assert found == model.recognise([pictures], WHOLE_RECORDING)[1]
    assert "".join(each.label for each in found) == "abcdefg"
    other = Encoding(pictures.samples, -pictures.vectors)
    assert [loaded.is_out_of_distribution([each]) for each in (pictures, other)] == [False, True]
    assert ServedRecogniser.example({"phases": tmp_path})[0].shape[1] == 25 * 128
    with pytest.raises(InputError, match=str(25 * 128)):
        loaded.probabilities([Encoding(pictures.samples, pictures.vectors[:, :384])])
