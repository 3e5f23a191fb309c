from fractions import Fraction

import numpy as np
import pytest
from builders import timeline, triples

from surgest import Gesture, InputError, Timeline
from surgest.annotations.window import parse_window
from surgest.core.grid import UNLABELLED, first_sample_from, label_indices, samples_in
from surgest.core.timeline import Span


def test_gestures_are_ordered_and_repeats_stay_apart():
    assert triples(timeline((1, 2, "p"), (0, 1, "p"))) == [(0, 1, "p"), (1, 2, "p")]


def test_overlapping_gestures_are_refused():
    with pytest.raises(InputError, match="overlap"):
        timeline((0, 2, "p"), (1, 3, "c"))


@pytest.mark.parametrize("times", [(-1, 1), (2, 2), (3, 2), (0, float("inf")), (float("nan"), 1)])
def test_impossible_times_are_refused(times):
    with pytest.raises(InputError):
        Gesture(*times, "p")


def test_a_window_cuts_gestures_at_its_edges():
    cut = timeline((0, 4, "p"), (4, 6, "c"), (9, 10, "g")).within([Span(1, 2), Span(3, 5)])
    assert triples(cut) == [(1, 2, "p"), (3, 4, "p"), (4, 5, "c")]


@pytest.mark.parametrize(
    ("confidences", "origin"), [((None, None), "person"), ((0.9, 0.0), "model"), ((0.9, None), "corrected")]
)
def test_confidences_give_the_origin_and_a_window_keeps_it(confidences, origin):
    whole = timeline((0, 1, "p", confidences[0]), (1, 2, "c", confidences[1]))
    assert (whole.origin, whole.within([Span(1, 2)]).origin) == (origin, origin)


def test_an_origin_changes_neither_equality_nor_hash_and_must_be_known():
    annotated = timeline((0, 1, "p"))
    assert {annotated} == {Timeline(annotated, origin="model")}
    with pytest.raises(InputError, match="got 'predicted'"):
        Timeline(annotated, origin="predicted")


def test_a_sample_takes_the_label_that_holds_its_instant():
    gestures = timeline((0, 0.4, "p"), (0.4, 0.61, "c"), (1.0, 1.2, "X"), (1.21, 1.39, "p"), (1.4, 1.5, "p"))
    indices = label_indices(gestures, ["p", "c"], np.arange(9), 5)
    assert indices.tolist() == [0, 0, 1, 1, UNLABELLED, UNLABELLED, UNLABELLED, 0, UNLABELLED]


@pytest.mark.parametrize("rate", [2, 5, 6, Fraction(30000, 1001)])
def test_float_error_never_moves_a_sample(rate):
    for frame in np.random.default_rng(0).integers(0, 500_000, 2000).tolist():
        exact = -(-Fraction(frame, 30) * rate // 1)
        assert first_sample_from(frame / 30, float(rate)) == exact


def test_windows_are_read_as_typed():
    assert parse_window("1:00:00 \N{EN DASH} 1:00:30.5 | 12:30-23:10") == ((750, 1390), (3600, 3630.5))
    assert parse_window("0-10|10-20") == ((0, 20),)
    assert samples_in(parse_window("1-2|3-99"), 4, 5) == [range(5, 10), range(15, 20)]


@pytest.mark.parametrize("text", ["12:30", "20-10", "0-10|5-20", "1:75-2:00", "start-end"])
def test_a_bad_window_is_quoted(text):
    with pytest.raises(InputError, match=text.split("|")[0]):
        parse_window(text)
