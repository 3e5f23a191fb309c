import json

import pandas as pd
import pytest
from builders import triples, write

from surgest import read_probabilities, read_timelines
from surgest.encoders.encoding import Encoding
from surgest.outcomes.model import OutcomeModel
from surgest.recognition.frame_model import FrameModel
from surgest.workspace import Workspace, table_for

FILES = {"timeline.csv", "probabilities.csv", "features.csv", "outcome.json", "index.html"}


def test_the_five_files_agree_with_the_pipeline_and_with_each_other(finished, surgest, tmp_path):
    workspace, out = Workspace(finished.root), tmp_path / "sim-01-01"
    done = surgest("analyze", workspace.raw / "videos/sim-01-01.mp4", "--model", finished.root, "--out", tmp_path)
    assert (done.status, {path.name for path in out.iterdir()}) == (0, FILES)

    encoding = Encoding.read(table_for(workspace.annotated_encodings, "sim-01-01"))
    expected = FrameModel.load(workspace.frame_model).predict(encoding).values
    assert read_probabilities(out / "probabilities.csv").values == pytest.approx(expected, abs=1e-5)
    features = pd.read_csv(out / "features.csv")
    assert features["n_gestures"].item() == len(read_timelines(out / "timeline.csv")["timeline"])
    outcome = json.loads((out / "outcome.json").read_text())
    predictions = {name: each["prediction"] for name, each in outcome["outcomes"].items()}
    assert predictions == pytest.approx(OutcomeModel.load(workspace.outcome_model).predict(features).iloc[0].to_dict())
    assert outcome["simulated"]


def test_a_window_limits_the_timeline_and_a_bad_video_stops_no_other(finished, surgest, tmp_path):
    videos = [write(tmp_path / "bad.mp4", "text"), finished.root / "data/raw/videos/sim-01-01.mp4"]
    done = surgest("analyze", *videos, "--model", finished.root, "--out", tmp_path / "out", "--window", "0:03-0:09")
    assert done.status == 2
    assert "bad.mp4: not a video" in done.err
    gestures = triples(read_timelines(tmp_path / "out/sim-01-01/timeline.csv")["timeline"])
    assert (gestures[0][0], gestures[-1][1]) == (3, 9)


def test_an_outcome_model_is_not_used_with_another_recogniser(study, surgest, tmp_path):
    config = study.root / "models/change_points/config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"penalty": 50}))
    done = surgest("analyze", study.root / "data/raw/videos/sim-01-01.mp4", "--model", study.root, "--out", tmp_path)
    assert done.status == 2
    assert "another recogniser" in done.err
