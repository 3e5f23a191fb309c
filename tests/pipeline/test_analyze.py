import json

import numpy as np
import pandas as pd
import pytest
from builders import triples, write, write_video

from surgest import read_probabilities, read_timelines
from surgest.outcomes.trained.model import OutcomeModel
from surgest.workspace.paths import Workspace

FILES = {"timeline.csv", "probabilities.csv", "features.csv", "outcome.json", "index.html"}


@pytest.fixture(scope="module")
def able(finished, tmp_path_factory):
    return finished.copy_into(tmp_path_factory.mktemp("able")).as_if_better_than_chance()


def test_a_model_that_is_not_shown_to_beat_chance_gives_no_estimate(finished, surgest, tmp_path):
    assert not finished.metrics("outcomes")["recovered"]["predicted"]["better_than_chance"]
    surgest("analyze", finished.root / "data/raw/videos/sim-01-01.mp4", "--model", finished.root, "--out", tmp_path)
    outcome = json.loads((tmp_path / "sim-01-01/outcome.json").read_text())["outcomes"]["recovered"]
    assert (outcome["prediction"], outcome["reasons"]) == (None, [])
    assert "not shown to predict better than chance" in (tmp_path / "sim-01-01/index.html").read_text()


def test_the_five_files_agree_with_the_pipeline_and_with_each_other(able, surgest, tmp_path):
    workspace, out = Workspace(able.root), tmp_path / "sim-01-01"
    done = surgest("analyze", workspace.raw / "videos/sim-01-01.mp4", "--model", able.root, "--out", tmp_path)
    assert (done.status, {path.name for path in out.iterdir()}) == (0, FILES)

    expected = able.probabilities("segmenter", "sim-01-01")
    assert read_probabilities(out / "probabilities.csv").values == pytest.approx(expected, abs=1e-5)
    features = pd.read_csv(out / "features.csv")
    assert features["n_gestures"].item() == len(read_timelines(out / "timeline.csv")["timeline"])
    outcome = json.loads((out / "outcome.json").read_text())
    predictions = {name: each["prediction"] for name, each in outcome["outcomes"].items()}
    assert predictions == pytest.approx(OutcomeModel.load(workspace.outcome_model).predict(features).iloc[0].to_dict())
    assert (outcome["simulated"], outcome["unfamiliar"]) == (True, False)


def test_a_window_limits_the_timeline_and_a_bad_video_stops_no_other(able, surgest, tmp_path):
    videos = [write(tmp_path / "bad.mp4", "text"), able.root / "data/raw/videos/sim-01-01.mp4"]
    done = surgest("analyze", *videos, "--model", able.root, "--out", tmp_path / "out", "--window", "0:03-0:06")
    assert done.status == 2
    assert "bad.mp4: not a video" in done.err
    gestures = triples(read_timelines(tmp_path / "out/sim-01-01/timeline.csv")["timeline"])
    assert (gestures[0][0], gestures[-1][1]) == (3, 6)
    outcome = json.loads((tmp_path / "out/sim-01-01/outcome.json").read_text())
    assert outcome["outcomes"]["recovered"]["prediction"] is None
    assert "learned from cases of" in outcome["warnings"][-1]


def test_a_black_screen_gets_all_five_files_with_a_warning_and_no_outcome(able, surgest, tmp_path):
    video = write_video(tmp_path / "black.mp4", [np.zeros((120, 160, 3), np.uint8)] * 100, fps=10)
    done = surgest("analyze", video, "--model", able.root, "--out", tmp_path)
    assert (done.status, {path.name for path in (tmp_path / "black").iterdir()}) == (0, FILES)
    outcome = json.loads((tmp_path / "black/outcome.json").read_text())
    assert outcome["unfamiliar"]
    assert [each["prediction"] for each in outcome["outcomes"].values()] == [None, None]
    assert "unfamiliar" in done.err
    assert "No estimate" in (tmp_path / "black/index.html").read_text()
