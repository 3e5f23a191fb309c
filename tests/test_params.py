from pathlib import Path

import pytest
from builders import write

from surgest import InputError
from surgest.workspace.params import Params, set_params

SHIPPED = Path(__file__).parents[1] / "params.yaml"


def test_the_shipped_file_states_the_codes_defaults_but_trains_briefly():
    shipped = Params.read(SHIPPED)
    assert shipped == Params(
        taxonomy="dissection",
        outcomes=shipped.outcomes,
        covariates=["age"],
        attributes=["age_group"],
        segmenter={"profile": "quick"},
        frame_model={"profile": "quick"},
        tune={"spaces": shipped.tune.spaces},
        audit_scaling={"seeds": 2},
        style={"profile": "quick"},
        audit_privacy={"reference_models": 8},
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("frame_model: {hed: linear}", "frame_model: unknown key 'hed'; did you mean 'head'?"),
        ("frame_model: {head: cnn}", "frame_model.head: Input should be 'linear' or 'transformer' (got 'cnn')"),
        ("outcomes: {ok: {kind: binary}}", "outcomes.ok.better: Field required"),
        ("sites: {n: {aliases: {buzz: q}}}", "alias 'buzz' stands for the unknown label 'q'"),
        ("segmenter: {network: {heads: 3}}", "width must be a multiple of twice the heads"),
        ("style: {surgeon: id_skill_text}", "needs `skill`"),
        ("skill: grs\nstyle: {compare: [id_skill_text], private: {epsilon: 3}}", "outside its guarantee"),
        ("tune: {spaces: {style: {droput: [0]}}}", "tune.spaces.style: unknown key 'droput'; did you mean 'dropout'?"),
        ("tune: {spaces: {style: {dropout: {low: 0, high: 2}}}}", "dropout: Input should be less than 1"),
        ("tune: {spaces: {style: {context: {low: 2, high: 8}}}}", "context: Input should be a valid integer"),
        ("tune: {spaces: {segmenter: {encoders: [[{kind: flow}]]}}}", "encoders cannot be searched"),
        ("compute: {ray_address: 'ray://head:10001'}", "host:port, auto or local"),
        ("segmenter: {encoders: [{kind: video, model: m}], network: {causal: all}}", "sees the later pictures"),
        ("format_version: 99", "too new"),
        ("seed: [", "cannot be read as YAML"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, cause):
    with pytest.raises(InputError) as raised:
        Params.read(write(tmp_path / "params.yaml", f"taxonomy: dissection\n{text}\n"))
    assert cause in str(raised.value)


def test_labels_that_look_like_numbers_or_answers_are_text(tmp_path):
    params = Params.read(write(tmp_path / "params.yaml", "taxonomy: {labels: {1: one, n: needle, no: none}}"))
    assert params.taxonomy.gestures == ("1", "n", "no")


def test_setting_a_value_keeps_the_comments(tmp_path):
    path = write(tmp_path / "params.yaml", SHIPPED.read_text())
    set_params(path, {"split.folds": 3})
    assert path.read_text() == SHIPPED.read_text().replace("folds: 4", "folds: 3")
