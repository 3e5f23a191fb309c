"""The phase model's order and decoding, on simulated logits of operations with seven phases."""

import numpy as np
import pytest

from surgest.recognition.phases.decoding import decode
from surgest.recognition.phases.edges import phase_edges
from surgest.recognition.phases.order import PhaseOrder
from surgest.recognition.probabilities import Probabilities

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
