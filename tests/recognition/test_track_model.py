"""The model of overlapping tracks, on made-up vectors."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from surgest import InputError, Taxonomy
from surgest.core.timeline import WHOLE_RECORDING, Gesture, Timeline
from surgest.encoders.encoding import Encoding
from surgest.encoders.flow import FlowEncoder
from surgest.encoders.image_model import PATCHES
from surgest.recognition.distillation import labelled_by
from surgest.recognition.recogniser import Training, TrainingCase
from surgest.recognition.tracks.gesture_input import GestureEncoder
from surgest.recognition.tracks.labels import PRESENT, TrackTarget
from surgest.recognition.tracks.method import TrackMethod
from surgest.recognition.tracks.settings import TrackModelSettings
from surgest.stats.ranks import auc

TAXONOMY, RATE_HZ, PICTURES = Taxonomy(labels=["hook", "clip"]), 5, 150
TARGET = TrackTarget("tracks", TAXONOMY, RATE_HZ)
ENCODERS = PATCHES.model_copy(update={"grid": (4, 6)}), FlowEncoder()
METHOD = TrackMethod(settings=TrackModelSettings(encoders=ENCODERS), gestures=GestureEncoder(labels=("a", "b")))
TIPS = np.linalg.qr(np.random.default_rng(0).normal(size=(24, 2)))[0].T


def case(seed, strength=5.0):
    """Return a case in which each label shows in one patch anywhere in the picture. Its flow is noise."""
    rng, samples = np.random.default_rng(seed), np.arange(RATE_HZ * PICTURES)
    present, tokens = rng.random((PICTURES, 2)) < 0.3, rng.normal(size=(PICTURES, 25, 24)) + 1
    for label, tip in enumerate(TIPS):
        tokens[np.arange(PICTURES), rng.integers(1, 25, PICTURES)] += strength * present[:, [label]] * tip
    pictures = Encoding.of(np.arange(PICTURES), tokens.reshape(PICTURES, -1)).held_at(samples, 1 / RATE_HZ)
    encodings = [pictures, Encoding.of(samples, rng.random((len(samples), 8))), Encoding.missing(samples)]
    labels = present.repeat(RATE_HZ, axis=0).astype(int)
    return TrainingCase(encodings, labels, -np.ones_like(labels), "site", str(seed), True, inputs=METHOD.inputs)


def fitted(cases, method=METHOD):
    return method.fit(Training(cases, TAXONOMY, RATE_HZ, seed=0))[0]


def aucs(model, test):
    chances = model.probabilities(test.encodings_of(model.config.inputs)).values
    return [auc(truth, each) for truth, each in zip(test.labels.T, chances.T, strict=True)]


@pytest.fixture(scope="module")
def model():
    return fitted([case(seed) for seed in range(4)])


def test_it_finds_overlapping_labels_in_single_patches_for_as_long_as_they_are_there(model):
    test = case(9)
    assert min(aucs(model, test)) > 0.93
    assert model.config.inputs == ENCODERS[:1]
    tracks = model.recognise(test.encodings[:1], WHOLE_RECORDING)[1]
    shares = [sum(each.duration_s for each in track if each.label == PRESENT) / PICTURES for track in tracks.values()]
    assert shares == pytest.approx(test.labels.mean(axis=0), abs=0.07)
    by_person = TARGET.from_table(TARGET.to_table({"a": tracks}).assign(origin="person"))["a"]
    assert TARGET.accuracy(by_person, tracks) == 100
    assert np.isnan(TARGET.accuracy(tracks, tracks))


def test_with_nothing_to_see_it_is_at_chance_and_says_so():
    model, test = fitted([case(seed, strength=0) for seed in range(4)]), case(9, strength=0)
    assert aucs(model, test) == pytest.approx([0.5, 0.5], abs=0.15)
    assert model.probabilities(test.encodings_of(model.config.inputs)).values == pytest.approx(0.3, abs=0.2)


def test_a_long_gesture_shows_an_error_where_the_picture_does_not():
    def with_gestures(seed):
        rng, blind = np.random.default_rng(seed), case(seed, strength=0)
        edges_s = np.minimum(np.cumsum([0, *rng.choice([2, 6], 80)]), PICTURES)
        edges_s = np.unique(edges_s).tolist()
        timeline = Timeline(Gesture(*pair, rng.choice(["a", "b"])) for pair in pairwise(edges_s))
        is_long = np.repeat(np.diff(edges_s) > 2, RATE_HZ * np.diff(edges_s)).astype(int)
        encodings = [*blind.encodings[:2], METHOD.gestures.encode(timeline, blind.samples, RATE_HZ)]
        return replace(blind, encodings=encodings, labels=np.c_[is_long, 1 - is_long])

    model = fitted([with_gestures(seed) for seed in range(4)])
    assert model.config.inputs == (METHOD.gestures,)
    assert min(aucs(model, with_gestures(9))) > 0.98


def test_a_hand_that_goes_to_and_fro_shows_an_error_where_the_mean_motion_does_not():
    def with_motion(seed):
        rng, blind = np.random.default_rng(seed), case(seed, strength=0)
        timeline = Timeline(Gesture(start, start + 6, "a") for start in range(0, PICTURES, 6))
        errs, steps = rng.random(len(timeline)) < 0.5, np.arange(6 * RATE_HZ)
        # The left hand goes as far right as left, either once or five times.
        goes_right = np.where(errs[:, None], steps // 3 % 2, steps < 15).ravel()
        flow = np.c_[goes_right, 0 * goes_right, 1 - goes_right, np.zeros((len(goes_right), 5))]
        gestures = METHOD.gestures.encode(timeline, blind.samples, RATE_HZ)
        labels = errs.repeat(len(steps)).astype(int)
        encodings = [blind.encodings[0], Encoding.of(blind.samples, flow), gestures]
        return replace(blind, encodings=encodings, labels=np.c_[labels, 1 - labels])

    assert min(aucs(fitted([with_motion(seed) for seed in range(4)]), with_motion(9))) > 0.98


def test_time_that_was_not_rated_is_not_learned_as_absent_and_a_label_never_seen_gets_no_track():
    def partly_rated(seed):
        whole = case(seed)
        hook = np.where(np.arange(len(whole.labels)) < 300, whole.labels[:, 0], -1)
        return replace(whole, labels=np.c_[hook, 0 * hook])

    model, test = fitted([partly_rated(seed) for seed in range(5)]), case(9)
    probabilities, tracks = model.recognise(test.encodings_of(model.config.inputs), WHOLE_RECORDING)
    assert probabilities.values[:, 0].mean() == pytest.approx(test.labels[:, 0].mean(), abs=0.07)
    assert list(tracks) == ["hook"]


def test_it_is_the_same_once_saved_and_refuses_or_flags_other_vectors(model, tmp_path):
    model.save(tmp_path)
    loaded, pictures = METHOD.load(tmp_path), case(9).encodings[0]
    assert loaded.recognise([pictures], WHOLE_RECORDING)[1] == model.recognise([pictures], WHOLE_RECORDING)[1]
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".safetensors"}
    others = Encoding(pictures.samples, -pictures.vectors), Encoding.missing(pictures.samples)
    assert [loaded.is_out_of_distribution([each]) for each in (pictures, *others)] == [False, True, True]
    with pytest.raises(InputError, match="600"):
        loaded.probabilities([Encoding(pictures.samples, pictures.vectors[:, :50])])


def test_a_student_learns_from_its_teacher_and_not_from_the_annotation(model):
    wrong = [replace(each, labels=1 - each.labels) for each in map(case, range(10, 13))]
    assert min(aucs(fitted(list(labelled_by(model, wrong, TARGET))), case(9))) > 0.9
