"""Another hospital, in a folder of its own: it sends timelines, or starts from a bundle."""

import json
import shutil
import zipfile

import pandas as pd
import pytest
import torch
from studies import QUICK, Study
from test_registry import client_of

from surgest import validate_model
from surgest.outcomes.trained.model import OutcomeModel
from surgest.workspace.params import set_params

pytestmark = pytest.mark.slow
WAIVED_EXPORT = "surgest", "export", "--model", ".", "--waive", "privacy", "a test"


@pytest.fixture(scope="module")
def hospital(finished, tmp_path_factory):
    site = Study(tmp_path_factory.mktemp("hospital"), finished.site_packages)
    site.run(
        "surgest", "simulate", "--into", ".", "--surgeons=4", "--cases-per-surgeon=3", "--duration-s=20", "--seed=7"
    )
    finished.run(*WAIVED_EXPORT, "--fingerprints", "--out", site.root / "data/raw/bundle.zip")
    return site


def test_timelines_sent_by_a_hospital_are_studied_if_this_recogniser_made_them(hospital, study, tmp_path):
    theirs = hospital.cases()
    videos = [f"data/raw/{each}" for each in theirs["video"]]
    hospital.run("surgest", "analyze", *videos, "--model", "data/raw/bundle.zip", "--out", tmp_path / "analysed")
    others = shutil.ignore_patterns("probabilities.csv", "features.csv", "index.html")
    shutil.copytree(tmp_path / "analysed", study.root / "data/raw/sent", ignore=others)
    rows = theirs.assign(timeline="sent/" + theirs["case_id"], site="far", video="", annotation="")
    rows[["case_id", "surgeon"]] = "far " + rows[["case_id", "surgeon"]]
    study.write_cases(pd.concat([study.cases(), rows]))
    set_params(study.root / "params.yaml", {"outcome_model.keep_unfamiliar": True})
    rows.to_csv(sent := study.root / "data/raw/sent.csv", index=False)
    validated = validate_model(sent, tmp_path / "of timelines", model=hospital.root / "data/raw/bundle.zip")
    own = validated["outcomes"]["function_score"]
    assert (validated["external"], own["timelines"], own["cases"] > 5) == (True, "predicted", True)

    assert not any(stage.startswith("train") for stage in study.repro("outcome_model"))
    studies = study.metrics("outcomes")["function_score"]
    assert [studies[source]["sites"]["far"]["studied"] for source in ("predicted", "annotated")] == [12, 0]
    here = pd.read_parquet(study.root / "data/features/predicted.parquet").loc["far sim-01-01"]
    there = pd.read_csv(tmp_path / "analysed/sim-01-01/features.csv", index_col="case_id").iloc[0]
    shown = ["freq_p", "span_s", "n_gestures", "dur_sum_p"]
    assert here[shown].tolist() == pytest.approx(there[shown].tolist())

    # They have now trained the outcome model, which the hospital cannot then validate on their videos.
    study.run("dvc", "repro", "--single-item", "validation")
    refused = study.run("surgest", "validate", hospital.root, "--out", tmp_path / "validated", status=2)
    assert "every one of its cases trained the model" in refused

    record = study.root / "data/raw/sent/sim-01-01/outcome.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"recogniser_hash": "1234567890ab"}))
    assert "far sim-01-01 was made by recogniser-1234567890" in study.run("dvc", "repro", "features", status=255)
    set_params(study.root / "params.yaml", {"features.other_recognisers": ["recogniser-1234567890"]})
    assert "1 timeline came from another recogniser" in study.run("dvc", "repro", "features")


def test_a_site_adapts_a_bundle_to_three_cases_and_registers_its_outcome_model_recalibrated(
    hospital, finished, tmp_path
):
    site = hospital.copy_into(tmp_path)
    cases = site.cases()
    cases.loc[~cases.index.isin([0, 3, 6]), "annotation"] = ""
    site.write_cases(cases.assign(function_score=cases["function_score"].astype(float) + 100))
    start = {f"{model}.start_from": "data/raw/bundle.zip" for model in ("segmenter", "outcome_model")}
    off = {f"{model}.train": False for model in ("frame_model", "style", "live")}
    own = {"split.folds": "each", "outcome_model.keep_unfamiliar": True}
    set_params(
        site.root / "params.yaml", QUICK | start | off | own | {"segmenter.network": {"width": 16, "decoders": 0}}
    )
    assert "segmenter.network.width is 32, not 16" in site.run("dvc", "repro", "train@segmenter", status=255)
    set_params(site.root / "params.yaml", {"segmenter.network.width": 32})
    site.repro()

    before, after = (
        torch.nn.utils.parameters_to_vector(each.model("segmenter").networks[0][0].parameters())
        for each in (finished, site)
    )
    assert 0.9 < torch.cosine_similarity(before, after, dim=0) < 0.99999
    old, new = (
        OutcomeModel.load(each.root / "models/outcome").predictors["function_score"] for each in (finished, site)
    )
    study = site.metrics("outcomes")["function_score"]["predicted"]
    assert (new.features, study["before_recalibration"]["mean_error"] < -70) == (old.features, True)
    assert abs(study["mean_error"]) < 10
    assert "recalibrated to this cohort" in (site.root / "reports/cards/surgest-outcome.html").read_text()
    assert len(client_of(site).search_model_versions("name='surgest-outcome'")) == 1
    assert "trained the model" in site.run("surgest", "validate", finished.root, "--out", tmp_path / "home", status=0)


def test_a_bundle_is_no_start_for_the_cases_that_trained_it_though_it_left_without_fingerprints(study):
    study.run(*WAIVED_EXPORT, "--out", "data/raw/bundle.zip")
    with zipfile.ZipFile(study.root / "data/raw/bundle.zip") as bundle:
        records = [json.loads(bundle.read(f"development/{name}.json")) for name in ("segmenter", "outcome_model")]
    assert [each["fingerprints"] for each in records] == [None, None]
    set_params(study.root / "params.yaml", {"segmenter.start_from": "data/raw/bundle.zip"})
    assert "trained its segmenter, so no figure" in study.run("dvc", "repro", "train@segmenter", status=255)
