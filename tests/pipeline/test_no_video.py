"""A cohort of one site with annotations and outcomes, but no video."""

import numpy as np
import pandas as pd
import pytest
from studies import Study

from surgest.workspace.params import set_params
from surgest.workspace.paths import Workspace

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def studied(tmp_path_factory, site_packages):
    """As far as the report of its outcome models."""
    study = Study(tmp_path_factory.mktemp("no video"), site_packages)
    study.run("surgest", "simulate", "--into", ".", "--no-video")
    study.write_cases(study.cases().assign(site="only"))
    brief = {"outcome_model.models": ["linear"], "outcome_model.repeats": 2, "audit_scaling.seeds": 1}
    brief |= {"split.style_folds": 2}
    set_params(study.root / "params.yaml", brief | {"attributes": []})
    study.repro("outcome_report")
    return study


def test_the_report_of_outcomes_waits_for_no_style_model(studied):
    (study,) = studied.metrics("outcomes")["recovered"].values()
    assert study["auc"] > 0.7
    assert f"{study['auc']:.2f}" in (studied.root / "reports/outcomes.html").read_text()
    assert not Workspace(studied.root).has_model("style")


def test_it_runs_through_and_its_audits_say_what_they_lack(studied, tmp_path):
    study = studied.copy_into(tmp_path)
    study.run("make", "audit-scaling", "audit-sites", "audit-fairness")
    assert study.metrics("scaling")["outcome_model"]["function_score"]["100"] > 0.3
    assert "one site" in study.metrics("sites")["skipped"]
    assert "attributes" in study.metrics("fairness")["skipped"]
    assert "skipped" in study.metrics("concordance")
    assert Workspace(study.root).has_model("style")
    assert (study.metrics("style")["vision"], study.metrics("style")["cases"]) == (False, 60)
    assert "No recogniser was trained" in (study.root / "reports/index.html").read_text()


def test_a_models_timelines_give_the_same_study_as_predicted_ones_and_no_style_model(studied, tmp_path):
    study = studied.copy_into(tmp_path)
    for path in study.root.glob("data/raw/annotations/*.csv"):
        pd.read_csv(path).assign(confidence=0.9).to_csv(path, index=False)
    study.repro()
    found, before = study.metrics("outcomes")["recovered"], studied.metrics("outcomes")["recovered"]
    assert {source: each["auc"] for source, each in found.items()} == {"predicted": before["annotated"]["auc"]}
    assert "from scratch" in study.metrics("style")["skipped"]
    assert "the predicted timelines are the 60 annotations" in (study.root / "reports/index.html").read_text()


def test_fairness_flags_the_attribute_that_goes_with_large_errors_and_no_other(studied, tmp_path):
    study = studied.copy_into(tmp_path)
    rows = pd.read_parquet(Workspace(study.root).outcome_predictions).query("outcome == 'function_score'")
    rank = (rows["prediction"] - rows["value"]).abs().set_axis(rows["case_id"]).rank(method="first")
    cases = study.cases()
    rank = cases["case_id"].map(rank)
    study.write_cases(cases.assign(planted=np.where(rank > 30, "a", "b"), even=np.where(rank % 2, "a", "b")))
    set_params(study.root / "params.yaml", {"attributes": ["planted", "even"]})
    study.repro("score", "outcome_model")
    study.run("surgest", "stage", "audit_fairness")
    fairness = study.metrics("fairness")
    errors = {
        name: each["outcomes"]["function_score"]["measures"]["mae"] for name, each in fairness["attributes"].items()
    }
    assert (fairness["flagged"], errors["planted"]["flagged"], errors["even"]["flagged"]) == (True, True, False)
