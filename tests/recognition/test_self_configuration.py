"""The segmenter chooses its inputs, their weights and its decoding, from its own training cases alone."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from test_segmenter_training import TAXONOMY, case

from surgest import InputError, init_workspace
from surgest.analyses.recognition.analysis import chosen_by_models
from surgest.cohort.splits import Split
from surgest.core.timeline import WHOLE_RECORDING
from surgest.encoders.encoding import Encoding
from surgest.encoders.flow import FlowEncoder
from surgest.encoders.image_model import RESNET
from surgest.encoders.sensors import SensorEncoder
from surgest.experiments.kinds.recogniser import RecogniserKind
from surgest.recognition.recogniser import Audited, Training
from surgest.recognition.segmenter import network_training
from surgest.recognition.segmenter.method import SegmenterMethod
from surgest.recognition.segmenter.model import Segmenter
from surgest.recognition.segmenter.priors import GesturePriors
from surgest.recognition.segmenter.selection import HeldOutCase, halves, select
from surgest.recognition.segmenter.settings import DecodingSettings, SegmenterSettings
from surgest.recognition.segmenter.training import fit_segmenter
from surgest.workspace.params import set_params
from surgest.workspace.paths import Workspace

# The first shows noise. Of the others, each tells one gesture from the rest.
NOISE, FIRST, SECOND = INPUTS = tuple(RESNET.model_copy(update={"model": name}) for name in ("noise", "one", "two"))
SETTINGS = SegmenterSettings(
    encoders=INPUTS,
    network={"width": 8, "blocks": 2, "decoders": 0, "input_dropout": 0},
    augmentation={"mixup": 0, "splice": 0},
    schedule={"epochs": 2, "warmup_epochs": 0, "learning_rate": 0.03},
)
FLOW, SENSORS = FlowEncoder(), SensorEncoder()


def with_noise(seed):
    """Return a case of `INPUTS`, whose gestures are long enough to be read at every second sample."""
    plain = case(seed)
    rows = np.arange(120).repeat(2)
    views = [np.random.default_rng(seed).normal(size=(240, 2)), *(each.vectors[rows] for each in plain.encodings)]
    encodings = [Encoding.of(np.arange(240), each) for each in views]
    return replace(plain, encodings=encodings, labels=plain.labels[rows], gestures=plain.gestures[rows], inputs=INPUTS)


CASES = {str(seed): with_noise(seed) for seed in range(5)}


def fold_model(root, cases):
    """Return the model that the fold runner's kind trains for the fold of case 4."""
    set_params(init_workspace(root) / "params.yaml", {"taxonomy": {"labels": list(TAXONOMY.gestures)}})
    data = SimpleNamespace(
        workspace=Workspace(root),
        method=SegmenterMethod(settings=SETTINGS),
        table=pd.DataFrame(index=list(cases)),
        labelled=lambda rows: map(cases.get, rows.index),
    )
    return RecogniserKind.of(data).fit(Split(1, ("0", "1", "2"), ("3",), ("4",)), 0)[0]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return fold_model(tmp_path_factory.mktemp("study"), CASES)


def test_a_useless_input_is_dropped_and_the_saved_model_needs_only_the_useful_ones(model, tmp_path):
    model.save(tmp_path)
    loaded, new = Segmenter.load(tmp_path), with_noise(9)
    assert loaded.config.inputs == (FIRST, SECOND) == SegmenterMethod(settings=SETTINGS).as_trained(tmp_path).inputs
    assert [(plan.stride, len(plan.networks)) for plan in loaded.config.plans] == [(2, 2), (2, 2)]
    probabilities, timeline = loaded.recognise(new.encodings[1:], WHOLE_RECORDING)
    assert np.mean(probabilities.values.argmax(axis=1) == new.labels) > 0.85
    assert timeline == model.recognise(new.encodings[1:], WHOLE_RECORDING)[1]
    _, noise, *useful, _ = loaded.config.own_choices
    assert "noise" in noise and "It was dropped" in noise
    assert all("points to the others" in each and "of the vote" in each for each in useful)


def test_the_report_and_the_workspace_speak_of_the_inputs_that_were_kept(model, tmp_path):
    workspace = Workspace(init_workspace(tmp_path))
    for folder in (workspace.model("segmenter"), workspace.fold_models("segmenter") / "1"):
        model.save(folder)
    assert workspace.final_method("segmenter").inputs == (FIRST, SECOND)
    *said, folds = chosen_by_models(workspace, "segmenter")
    assert (said, len(model.config.offered_inputs)) == (model.config.own_choices, 3)
    assert "of 1 model" in folds and "all of them kept the same inputs" in folds


def test_a_slow_encoders_held_vectors_can_be_stored(tmp_path):
    Encoding.of(np.arange(2), np.eye(2)).held_at(np.arange(4), 0.5).write(tmp_path / "held.parquet")
    assert Encoding.read(tmp_path / "held.parquet").vectors.tolist() == [[1, 0], [1, 0], [0, 1], [0, 1]]


@pytest.mark.slow
def test_a_folds_own_labels_do_not_change_its_choice(model, tmp_path):
    relabelled = CASES | {"4": replace(CASES["4"], labels=(CASES["4"].labels + 1) % 3)}
    assert fold_model(tmp_path, relabelled).config == model.config


def test_a_reference_model_keeps_the_audited_ones_choices_and_sees_each_case_as_often(model, monkeypatch):
    steps = []
    monkeypatch.setattr(network_training, "train", lambda *given, wrap: steps.append(given[3]))
    training = Training([CASES["0"], CASES["4"]], TAXONOMY, 5, seed=0, audited=Audited(model.config, cases=4))
    reference = fit_segmenter(training, SETTINGS)[0].config
    assert (reference.settings, reference.plans) == (model.config.settings, model.config.plans)
    assert steps == [network_training.MIN_CLIPS_PER_EPOCH // 2] * 4


def test_a_bundle_lends_the_inputs_that_it_kept_and_one_that_is_not_on_offer_is_named(model):
    training = Training([CASES["4"]], TAXONOMY, 5, seed=0, start=model)
    further = fit_segmenter(training, SETTINGS)[0].config
    assert (further.inputs, further.plans) == (model.config.inputs, model.config.plans)
    with pytest.raises(InputError, match=r"segmenter\.encoders must include its .*'two'"):
        fit_segmenter(training, SETTINGS.model_copy(update={"encoders": (NOISE, FIRST)}))


def test_one_operation_weighs_its_inputs_equally_and_does_without_sensors_that_it_lacks():
    one = CASES["0"]
    one = replace(one, encodings=[*one.encodings[1:], Encoding.missing(one.samples)], lacks=frozenset(["sensors"]))
    schedule = SETTINGS.schedule.model_copy(update={"epochs": 1})
    settings = SETTINGS.model_copy(update={"encoders": (FIRST, SECOND, SENSORS), "schedule": schedule})
    config = fit_segmenter(Training([one], TAXONOMY, 5, seed=0), settings)[0].config
    assert (config.inputs, [plan.weight for plan in config.plans]) == ((FIRST, SECOND), [1, 1])
    assert "one operation" in config.own_choices[0]


def test_the_default_reads_sensors_just_where_a_cohort_has_any():
    method = SegmenterMethod(settings=SegmenterSettings())
    assert [each.kind for each in method.with_channels(()).inputs] == ["flow", "edges", "huggingface"]
    assert method.with_channels(("x",)).inputs[-1].channels == ("x",)
    assert SegmenterSettings(network={"causal": "all"}).inputs == method.with_channels(()).inputs
    by_hand = SegmenterMethod(settings=SegmenterSettings(self_configuring=False, input_weights={"flow": 2}))
    assert by_hand.with_channels(()).inputs == method.with_channels(()).inputs


def test_the_halves_keep_a_surgeon_together_or_else_an_operation():
    def parts(surgeons, operations):
        pairs = zip(surgeons, operations, strict=True)
        return halves([replace(CASES["0"], surgeon=surgeon, operation=each) for surgeon, each in pairs])

    assert parts("AAABBC", "pqrstu") == [[0, 1, 2], [3, 4, 5]]
    assert parts("AAAA", "ppqr") == [[0, 1], [2, 3]]
    assert parts("AA", "pp") == []


def chosen(inputs, signals, surgeons, seed=0, cases_each=1, edit=lambda number, logits: None):
    """Return the selection among inputs whose logits are so much signal in noise of spread 1."""
    rng, cases = np.random.default_rng(seed), [case(number) for number in range(surgeons * cases_each)]
    priors, held_out = GesturePriors.learn([each.timeline("abc", 5) for each in cases], "abc"), []
    for number, each in enumerate(cases):
        logits = rng.normal(size=(len(inputs), len(each.labels), 5))
        logits[:, :, :3] += np.array(signals)[:, None, None] * np.eye(3)[each.labels]
        starts = np.diff(each.gestures, prepend=-1)
        logits[:, :, 3:] = 8 * np.c_[starts, np.roll(starts, -1)] - 5
        edit(number, logits)
        held_out.append(HeldOutCase.of(replace(each, surgeon=str(number % surgeons)), logits, priors))
    return select(held_out, inputs, Training(cases, TAXONOMY, 5, seed=0), priors, DecodingSettings())


@pytest.mark.parametrize("seed", range(3))
def test_the_better_input_counts_more_and_an_image_model_must_earn_more_than_flow(seed):
    weights = chosen([FLOW, FLOW, FLOW], [2, 1, 0], 8, seed).weights
    assert weights[0] > weights[1] > 0.3 > 0.15 > weights[2]
    slight = [chosen([FLOW, encoder], [3.6, 2], 8, seed).weights[1] for encoder in (FLOW, RESNET)]
    assert slight[0] > 0 == slight[1]


@pytest.mark.parametrize("surgeons", [1, 2, 3])
def test_a_tiny_cohort_drops_nothing_and_stays_near_equal_weights(surgeons):
    selection = chosen([FLOW, RESNET], [2, 0], surgeons)
    assert 0.25 <= selection.weights[1] < 0.5
    assert selection.decoding == DecodingSettings()
    assert "drops no input" in selection.choice.sentences()[-1]


def test_one_surgeon_with_many_operations_can_drop_an_input():
    assert chosen([FLOW, RESNET], [2, 0], 1, cases_each=8).weights.tolist() == [1, 0]


def test_neither_the_last_input_of_the_video_nor_a_cases_only_input_is_dropped():
    def without_video(number, logits):
        logits[: number == 0] = np.nan

    assert chosen([FLOW, SENSORS], [0, 6], 6).weights.all()
    assert not chosen([FLOW, SENSORS], [6, 1], 6).weights.all()
    assert chosen([FLOW, SENSORS], [6, 1], 6, edit=without_video).weights.all()


def test_the_decoding_changes_where_repeats_would_be_missed_and_not_otherwise():
    def timid(number, logits):
        logits[:, :, 3:] -= 6

    assert chosen([FLOW], [6], 6).decoding == DecodingSettings()
    selection = chosen([FLOW], [6], 6, edit=timid)
    assert selection.decoding.boundary_bias > DecodingSettings().boundary_bias
    assert "starts a new gesture more readily" in selection.choice.sentences()[-1]
