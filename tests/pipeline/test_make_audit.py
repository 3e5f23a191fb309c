import re

import pandas as pd
import pytest
from studies import RECOGNISERS

from surgest.workspace.params import set_params
from surgest.workspace.paths import Workspace

pytestmark = pytest.mark.slow


def test_a_recogniser_is_tried_at_each_site_with_that_site_left_out(audited):
    sites = audited.metrics("sites")
    for name in RECOGNISERS:
        by_site = sites["recognisers"][name]
        assert set(by_site) == set(audited.cases()["site"])
        own = by_site["north"]
        assert own["training_cases_without"] == 14 - own["cases"]
        assert own["drop"] == pytest.approx(own["pooled"] - own["left_out"])
        assert 30 < own["left_out"] != own["pooled"]
    assert set(sites["outcomes"]) == {"recovered", "function_score"}


def test_fairness_covers_both_recognisers_and_both_outcomes(audited):
    groups = pd.read_csv(audited.root / "reports/fairness/groups.csv")
    assert set(groups["model"]) == {*RECOGNISERS, "recovered", "function_score"}
    # Fourteen cases make no group that is large enough, so nothing may be judged.
    assert groups["small"].all() and groups["q"].isna().all()


def test_all_five_models_are_attacked_and_both_controls_pass(audited):
    privacy = audited.metrics("privacy")
    assert set(privacy["models"]) == {*RECOGNISERS, "live", "style", "outcome"}
    assert privacy["controls"]["leaky_auc"] >= 0.85
    assert 0.4 <= privacy["controls"]["null_auc"] <= 0.6
    for model in privacy["models"].values():
        assert (model["surgeons"]["records"], model["registered"]["held_out"]) == (4, 1)
        # Seven outsiders or so resolve no finer rate.
        assert [name for name in model["cases"]["loss_threshold"] if name.startswith("tpr")] == ["tpr_at_0.25"]
    assert "segmenter" in pd.read_csv(audited.root / "reports/privacy/exposure.csv")["model"].to_numpy()


def test_a_stopped_privacy_audit_trains_only_what_is_missing_and_ends_the_same(audited, tmp_path):
    study = audited.copy_into(tmp_path)
    kept = sorted(Workspace(study.root).fold_cache.glob("*/result"), key=lambda path: path.stat().st_mtime_ns)
    # The privacy audit ran next after the fairness audit.
    began = (study.root / "reports/metrics/fairness.json").stat().st_mtime_ns
    lost = next(path for path in kept if path.stat().st_mtime_ns > began)
    others = [path for path in kept if path != lost]
    lost.write_bytes(damaged := lost.read_bytes()[:-9])
    (study.root / "reports/metrics/privacy.json").unlink()
    written = [path.stat().st_mtime_ns for path in others]
    study.run("make", "audit-privacy")
    assert lost.read_bytes() != damaged
    assert len(list(Workspace(study.root).fold_cache.iterdir())) == len(kept)
    assert [path.stat().st_mtime_ns for path in others] == written
    assert study.metrics("privacy") == audited.metrics("privacy")


def test_make_audit_redoes_only_what_is_stale(audited, tmp_path):
    study = audited.copy_into(tmp_path)
    set_params(study.root / "params.yaml", {"audit_fairness.rate_tolerance": 0.3, "promote.min_cases": 6})
    assert re.findall(r"The (\w+) audit is up to date", study.run("make", "audit")) == ["sites", "privacy", "scaling"]
    assert study.metrics("fairness")["method_hash"] != audited.metrics("fairness")["method_hash"]


def test_make_run_and_make_audit_reach_nothing_but_loopback(finished, audited):
    assert finished.calls_beyond_loopback() == audited.calls_beyond_loopback() == []


def test_the_epsilon_curve_ends_with_a_model_that_is_not_private(audited):
    private, plain = audited.metrics("epsilon")["points"]
    assert (private["epsilon"], plain["epsilon"]) == (1, None)
    assert private["utility"] != plain["utility"]
    # An epsilon of 1 allows no attack an AUC above e / (1 + e). Forecasts from so few cases may be better or worse.
    assert private["attack"]["loss_threshold"]["auc"] < 0.74 < 0.9 < plain["attack"]["loss_threshold"]["auc"]


def test_audits_leave_dvc_up_to_date_and_give_git_no_case_or_surgeon(audited, tmp_path):
    audited = audited.copy_into(tmp_path)
    assert audited.repro() == set()
    audited.run("git", "add", "--all")
    assert "reports/metrics/sites.json" in audited.run("git", "ls-files")
    audited.run("git", "grep", "--cached", "-E", "sim-0|surgeon-0", status=1)


def test_concordance_compares_the_cases_that_have_both_timelines(finished):
    features = pd.read_csv(finished.root / "reports/concordance/features.csv", index_col="feature")
    assert features.loc["span_s", "cases"] == 14
    assert features.loc["span_s", "concordance"] > 0.9 > features["concordance"].median()


def test_an_audit_of_other_models_is_marked_as_out_of_date(audited, tmp_path):
    study = audited.copy_into(tmp_path)
    page = study.root / "reports/privacy.html"
    study.run("surgest", "stage", "main_report")
    assert "Out of date" not in page.read_text()
    set_params(study.root / "params.yaml", {"style.private.epsilon": 8})
    study.repro()
    assert study.metrics("style")["guarantee"]["epsilon"] <= 8
    assert ("Out of date" in page.read_text(), study.metrics("privacy")["out_of_date"]) == (True, True)


def test_concordance_does_not_credit_a_study_with_its_extra_cases(finished):
    studies = finished.metrics("outcomes")["function_score"]
    compared = finished.metrics("concordance")["outcomes"]["function_score"]["performance"]
    assert (studies["predicted"]["cases"], studies["annotated"]["cases"]) == (15, 14)
    assert compared["annotated"] == pytest.approx(studies["annotated"]["spearman"])
    stored = pd.read_parquet(Workspace(finished.root).outcome_predictions)
    larger = stored.query("outcome == 'function_score' and timelines == 'predicted' and case_id != 'sim-01-04'")
    assert compared["predicted"] != pytest.approx(larger["value"].corr(larger["prediction"], method="spearman"))


def test_the_scaling_curves_rise_on_a_test_set_of_unseen_surgeons(audited):
    scaling = audited.metrics("scaling")
    for name in RECOGNISERS:
        assert list(scaling[name]) == ["10", "25", "50", "75", "100"]
        assert 0.5 < scaling[name]["10"] < scaling[name]["100"] < 1
        curve = scaling["curves"]["recognisers"][name]
        assert curve["points"][-1]["cases"] + curve["test_cases"] == 14
        assert (curve["test_surgeons_train"], len(curve["needed"])) == (False, 3)
    assert "a curve needs 40" in scaling["curves"]["outcomes"]["recovered"]["skipped"]


def test_a_left_out_site_gets_a_curve_of_its_own_cases(study):
    cases = study.cases()
    study.write_cases(cases.assign(site=cases["site"].where(cases["site"] == "north", "new")))
    set_params(study.root / "params.yaml", {"frame_model.train": False, "segmenter.schedule.epochs": 4})
    study.repro("labels", "encode")
    study.run("surgest", "stage", "audit_scaling")
    sites = study.metrics("scaling")["curves"]["sites"]
    assert "to test on" in sites["north"]["skipped"]
    counts = [point["cases"] for point in sites["new"]["points"]]
    assert (counts[0], counts[-1] + sites["new"]["test_cases"], sites["new"]["cases_elsewhere"]) == (0, 11, 3)
    assert sites["new"]["points"][0]["auc"]["mean"] < sites["new"]["points"][-1]["auc"]["mean"]
    assert len(sites["new"]["needed"]) == 3
