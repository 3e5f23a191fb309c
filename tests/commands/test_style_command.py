import io

import numpy as np
import pandas as pd
import pytest
from builders import write

from surgest import Taxonomy
from surgest.style.cases import StyleCase
from surgest.style.settings import StyleSettings
from surgest.style.training import train_style_model

TAXONOMY = Taxonomy(labels={"G1": "reach, right hand", "G2": "push", "G3": "pull"}, excluded=["X"])
ORDERS = {"007": [0, 1, 2], "Zoë": [0, 1, 2], "=SUM(A1)": [0, 2, 1]}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    cases = [StyleCase(np.array(order), name) for name, order in ORDERS.items()] * 4
    settings = StyleSettings(profile="quick", schedule={"epochs": 20})
    train_style_model(cases, TAXONOMY, settings, 0)[0].save(folder / "models/style")
    return folder


def table(done):
    assert done.status == 0, done.err
    return pd.read_csv(io.StringIO(done.out), dtype={"surgeon": str})


def test_samples_are_in_the_surgeons_order_and_follow_the_seed(surgest, model):
    command = ["style", "sample", "--model", model, "--surgeon", "=SUM(A1)", "--count", 20]
    assert table(surgest(*command)).groupby("sample")["label"].agg(" ".join).mode().item() == "G1 G3 G2"
    anyone = [surgest(*command[:4], "--count", 20, "--seed", seed).out for seed in (1, 1, 2)]
    assert anyone[0] == anyone[1] != anyone[2]


def test_a_forecast_is_the_same_however_its_start_is_typed(surgest, model, tmp_path):
    command = ["style", "forecast", "--model", model, "--surgeon", "ZOË"]
    timeline = write(tmp_path / "so far.csv", "start_s;end_s;label\n0;1,5;G1\n1,5;2;X\n2;3;Push\n")
    starts = [["--start", "G1,G2"], ["--start", "Reach, right hand | x | push"], ["--timeline", timeline]]
    first, *others = (table(surgest(*command, *start)) for start in starts)
    assert all(first.equals(other) for other in others)
    assert list(first.groupby("step")["probability"].sum()) == pytest.approx([1] * 5, abs=1e-4)
    assert list(first.groupby("step")["label"].first())[:2] == ["G3", "(end)"]


def test_similar_surgeons_keep_their_names_as_text(surgest, model):
    assert list(table(surgest("style", "similar", "--model", model, "--surgeon", "Zoë"))["surgeon"]) == [
        "007",
        "'=SUM(A1)",
    ]


def test_an_export_names_no_surgeon_and_still_forecasts(surgest, model, tmp_path):
    refused = surgest("style", "export", "--model", model, "--out", tmp_path)
    assert (refused.status, "not audited" in refused.err, list(tmp_path.iterdir())) == (2, True, [])
    assert surgest("style", "export", "--model", model, "--out", tmp_path, "--waive", "privacy", "ours").status == 0
    assert '"waived": "ours"' in (tmp_path / "privacy.json").read_text()
    assert not any(b"SUM(A1)" in path.read_bytes() for path in tmp_path.iterdir())
    assert table(surgest("style", "forecast", "--model", tmp_path))["label"][0] == "G1"
    assert "knows no surgeon" in surgest("style", "sample", "--model", tmp_path, "--surgeon", "007").err
    assert "not empty" in surgest("style", "export", "--model", model, "--out", tmp_path).err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sample", "--surgeon", "7"], "knows no surgeon '7'"),
        (["sample", "--count", "0"], "at least 1"),
        (["forecast", "--start", "G1,psuh"], "did you mean 'push'?"),
        (["forecast", "--task", "Suturing"], "knows no task"),
        (["forecast", "--video", "a.mp4"], "learned without video"),
        (["forecast", "--model", "nowhere"], "holds no style model"),
    ],
)
def test_bad_input_is_named(surgest, model, arguments, cause):
    done = surgest("style", arguments[0], "--model", model, *arguments[1:])
    assert (done.status, done.out) == (2, "")
    assert cause in done.err
