import json
import shutil

import pandas as pd
import pytest

from surgest.workspace import Workspace, table_for


def metrics(study, name):
    return json.loads((study.root / f"reports/metrics/{name}.json").read_text())


def test_a_second_repro_runs_no_stage(finished):
    assert finished.repro() == set()


def test_the_recogniser_beats_the_trivial_baseline_on_cases_that_are_not_held_out(finished):
    figures = metrics(finished, "recognition")["frame_model"]
    assert figures["auc"] > 0.75
    assert figures["f1_10"] > figures["commonest_label"]["f1_10"] + 20
    assert (figures["cases"], figures["simulated"]) == (14, True)
    assert metrics(finished, "paper_protocol")["frame_model"]["auc"] > 0.7
    assert [each["cases"] for each in metrics(finished, "outcomes")["recovered"].values()] == [15, 14]


def test_every_video_gets_a_timeline_inside_its_window(finished):
    timelines = pd.read_parquet(Workspace(finished.root).timelines)
    assert set(timelines["case_id"]) == set(finished.cases()["case_id"])
    windowed = timelines[timelines["case_id"] == "sim-04-04"]
    assert (windowed["end_s"] - windowed["start_s"]).sum() == pytest.approx(11)


def test_dvc_versions_the_raw_data_and_git_sees_no_case(study):
    study.run("git", "add", "--all")
    assert "nfiles: 33" in (study.root / "data/raw.dvc").read_text()
    study.run("git", "grep", "--cached", "-E", "sim-0|surgeon-0", status=1)
    assert "sim-0" not in study.run("git", "ls-files")
    shutil.rmtree(study.root / "data/raw")
    study.run("dvc", "checkout", "data/raw.dvc")
    assert len(study.cases()) == 16


def test_a_surgeons_labels_cannot_reach_the_model_that_predicts_that_surgeon(finished, study):
    cases = study.cases()
    own = cases["surgeon"] == "surgeon-01"
    for path in filter(None, cases["annotation"][own]):
        gestures = pd.read_csv(study.root / "data/raw" / path)
        gestures.assign(label=gestures["label"][::-1].to_numpy())[2:].to_csv(
            study.root / "data/raw" / path, index=False
        )
    assert "frame_model" in study.repro("change_points")

    def predictions(of, case_id):
        workspace = Workspace(of.root)
        timeline = pd.read_parquet(workspace.timelines, filters=[("case_id", "==", case_id)])
        return timeline.to_numpy().tolist(), table_for(workspace.probabilities, case_id).read_bytes()

    fold_of = pd.read_parquet(Workspace(study.root).cases).set_index("case_id")["fold"]
    unchanged = {case for case in cases["case_id"] if predictions(study, case) == predictions(finished, case)}
    assert unchanged == set(fold_of.index[fold_of == fold_of["sim-01-01"]]) >= set(cases["case_id"][own])


def test_a_new_outcome_value_retrains_no_recogniser(study):
    study.write_cases(study.cases().replace({"recovered": {"yes": "no", "no": "yes"}})[::-1])
    assert study.repro() == {"cohort", "outcome_model", "report", "registry"}


def test_a_new_unannotated_video_is_the_only_one_encoded_and_retrains_nothing(study):
    study.run("surgest", "simulate", "--into", "../new", "--surgeons", "1", "--cases-per-surgeon", "1", "--seed", "1")
    shutil.copy(study.root / "../new/data/raw/videos/sim-01-01.mp4", study.root / "data/raw/new.mp4")
    new = pd.DataFrame([{"case_id": "007", "site": "fifth", "surgeon": "a newcomer", "video": "new.mp4"}])
    study.write_cases(pd.concat([new, study.cases()]))

    def cache():
        return {(path, path.stat().st_mtime_ns) for path in study.root.glob(".surgest/cache/encodings/*/*")}

    before = cache()
    assert study.repro("predict") == {"cohort", "labels", "encode", "predict"}
    assert len(cache() - before) == 1
    assert table_for(Workspace(study.root).probabilities, "007").exists()


def test_a_stage_reruns_when_its_own_code_changes(study):
    source = study.site_packages / "surgest/reports/figures.py"
    original = source.read_text()
    try:
        source.write_text(original + "\nCHANGED = True\n")
        assert study.repro() == {"code", "report"}
    finally:
        source.write_text(original)


def test_an_installation_that_is_gone_is_replaced_without_rerunning_a_method(study):
    link = study.root / ".surgest/installed"
    link.unlink()
    link.symlink_to(study.root / "gone")
    assert study.repro() == {"link"}


def test_bad_data_stops_the_run_before_any_heavy_work(study):
    study.write_cases(study.cases().replace({"videos/sim-01-02.mp4": "gone.mp4", "sim-01-03": "sim-01-04"}))
    printed = study.run("dvc", "repro", status=255)
    assert "3 faults" in printed
    assert "cases.csv, row 3: video gone.mp4" in printed
    assert "Traceback" not in printed
    assert "stage 'encode'" not in printed


def test_a_cohort_with_no_video_runs_through(empty):
    empty.run("surgest", "simulate", "--into", ".", "--no-video")
    assert "report is at" in empty.run("make", "run")
    studies = metrics(empty, "outcomes")["recovered"]
    assert "skipped" in studies["predicted"]
    assert studies["annotated"]["auc"] > 0.7
    assert "No recogniser was trained" in (empty.root / "reports/index.html").read_text()
