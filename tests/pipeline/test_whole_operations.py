"""Whole operations on a read-only share, from `dvc repro` to `analyze` and the review page."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from browsing import click_at, open_case, review_of
from manuscripts import paragraphs
from playwright.sync_api import expect
from studies import QUICK, Study

from surgest import InputError, analyze_videos, export_bundle, read_timelines, validate_model
from surgest.annotations.timeline_csv import timeline_csv
from surgest.annotations.window import parse_window
from surgest.cohort.simulation.camera import Camera, film
from surgest.cohort.simulation.operation import STEP, draw_phases
from surgest.cohort.simulation.script import SurgeonStyle, draw_timeline
from surgest.core.steps import find_step
from surgest.core.timeline import Gesture, Timeline
from surgest.storage.hashing import hash_paths
from surgest.video.recording import Recording, Scaler
from surgest.workspace.params import set_params
from surgest.workspace.paths import Workspace

pytestmark = pytest.mark.slow

CAMERA = Camera(5, 96, 72, (1, 1, 1))
UNANNOTATED = "sim-01-03"


def operation(path, phases, seed=0):
    rng, length_s = np.random.default_rng(seed), phases.gestures[-1].end_s
    film(path, draw_timeline(style := SurgeonStyle.draw(rng), length_s, rng), style, CAMERA, length_s, seed, phases)
    return path


def true_phases(study, case_id):
    return read_timelines(study.root / f"data/raw/phases/{case_id}.csv")[case_id]


@pytest.fixture(scope="module")
def whole(tmp_path_factory, site_packages):
    """The pictures show the annotated phases, but other gestures than the annotated ones."""
    study = Study(tmp_path_factory.mktemp("whole") / "study", site_packages)
    study.root.mkdir()
    size = ["--surgeons=4", "--cases-per-surgeon=3", "--duration-s=15", "--operation-s=60"]
    study.run("surgest", "simulate", "--into", ".", "--no-video", *size)
    (share := study.root.parent / "share").mkdir()
    cases = study.cases().set_index("case_id")
    for seed, case_id in enumerate(cases.index):
        operation(share / f"{case_id}.mp4", true_phases(study, case_id), seed).chmod(0o440)
    cases["video"] = f"{share}/" + cases.index + ".mp4"
    cases.loc[UNANNOTATED, ["annotation", "phases"]] = ""
    study.write_cases(cases.reset_index())
    off = {f"{name}.train": False for name in ("frame_model", "live", "style")}
    less = {
        "outcomes": {"function_score": {"kind": "continuous", "better": "higher"}},
        "outcome_model.models": ["linear"],
    }
    set_params(
        study.root / "params.yaml",
        QUICK | off | less | {"segmenter.schedule.epochs": 1},
    )
    study.repro()
    return study


def test_the_step_of_an_unannotated_operation_is_found_and_the_phases_are_reported(whole, look):
    workspace, metrics = Workspace(whole.root), whole.metrics("phases")
    found = parse_window(pd.read_parquet(workspace.cases).set_index("case_id")["window"][UNANNOTATED])
    true = find_step(true_phases(whole, UNANNOTATED), [STEP]).window
    assert (found[0].start_s, found[-1].end_s) == pytest.approx((true[0].start_s, true[-1].end_s), abs=5)
    assert metrics["accuracy"] > 75 > 50 > metrics["commonest_label"]["accuracy"]
    assert metrics["windows"]["start_error_s"]["median_size"] < 5
    assert metrics["windows"]["features"]["median_shift_sd"] > 0
    lengths = pd.read_parquet(workspace.features / "annotated.parquet").loc["sim-01-01"]
    assert lengths[f"phase_duration_{STEP}"] == pytest.approx(
        sum(each.duration_s for each in true_phases(whole, "sim-01-01") if each.label == STEP)
    )
    expect(look(workspace.reports / "phases.html").locator("tbody tr").first).to_contain_text("access")


def test_the_manuscript_says_how_well_the_phases_were_recognised(whole, tmp_path):
    whole.run("surgest", "manuscript", "--out", tmp_path)
    accuracy = f"{whole.metrics('phases')['accuracy']:.0f}"
    assert any("phase" in line and accuracy in line for line in paragraphs(tmp_path))


def test_a_bundle_finds_the_step_and_its_copy_shows_no_time_outside_the_body(whole, tmp_path):
    bundle, labels = (
        export_bundle(tmp_path / "bundle.zip", model=whole.root, waive={"privacy": "a test"}),
        ["access", "exposure", STEP, "out_of_body", STEP, "haemostasis", "closure"],
    )
    edges_s = [0, 9, 22, 30, 36, 44, 56, 64]
    video = operation(tmp_path / "new.mp4", Timeline(map(Gesture, edges_s, edges_s[1:], labels)), 50)
    (folder,) = analyze_videos([video], tmp_path / "out", model=bundle)
    result = json.loads((folder / "outcome.json").read_text())
    assert np.array(result["window"]) == pytest.approx(np.array([[22, 30], [36, 44]]), abs=5)
    assert "repeated" not in result["step_doubts"]
    edges = pd.read_csv(folder / "phase_edges.csv")
    assert edges["time_s"].tolist() == pd.read_csv(folder / "phases.csv")["start_s"][1:].tolist()
    assert edges.eval("earliest_s < time_s <= latest_s").all()
    assert pd.read_csv(folder / "features.csv")["phase_duration_access"].item() == pytest.approx(9, abs=5)

    (tmp_path / "key").write_text("0123456789abcdef" * 4)
    sharing = {"model": bundle, "window": "20-50", "deidentify": True, "key": tmp_path / "key"}
    (folder,) = analyze_videos([video], tmp_path / "shared", out_of_body="none", **sharing)
    scale = Scaler(32, 32, "gray")
    light = [scale(frame).mean() > 5 for _, frame in Recording.open([folder / "video.mp4"]).sample(1)]
    assert [light[second] for second in (10, 25, 33, 42, 60)] == [False, True, False, True, False]

    without = operation(
        tmp_path / "none.mp4", Timeline(map(Gesture, [0, 20, 40], [20, 40, 60], ["access", "haemostasis", "closure"]))
    )
    with pytest.raises(InputError, match=f"the step {STEP} is absent"):
        analyze_videos([without], tmp_path / "out", model=bundle)


def test_the_champions_include_the_phase_model(whole, tmp_path):
    study = whole.copy_into(tmp_path)
    assert "surgest-phases" in study.run("surgest", "promote", "--force", "A small cohort")
    study.run("surgest", "analyze", study.cases()["video"][0], "--model", "champion", "--out", "analysed")
    assert STEP in set(pd.read_csv(study.root / "analysed/sim-01-01/phases.csv")["label"])


def test_another_hospitals_whole_operations_validate_the_models(whole, tmp_path):
    rng = np.random.default_rng(9)
    phases = [draw_phases(15, 60, rng) for _ in range(2)]
    videos = [operation(tmp_path / f"{number}.mp4", phases[number], 60 + number).name for number in range(2)]
    (tmp_path / "a.csv").write_text(timeline_csv(phases[0]))
    table = {
        "case_id": ["a", "b"],
        "site": "far",
        "surgeon": "x",
        "video": videos,
        "phases": ["a.csv", ""],
        "window": STEP,
        "function_score": [20, 80],
    }
    pd.DataFrame(table).to_csv(tmp_path / "cases.csv", index=False)
    scored = validate_model(tmp_path / "cases.csv", tmp_path / "out", model=whole.root)["phases"]
    assert (scored["cases"], scored["no_annotation"], scored["development"]["cases"]) == (1, 1, 11)
    assert scored["accuracy"] > 75
    lengths_s = pd.read_csv(tmp_path / "out/timelines.csv").eval("s = end_s - start_s").groupby("case_id")["s"].sum()
    assert lengths_s.tolist() == pytest.approx([15, 15], abs=7)


def test_videos_on_a_share_are_versioned_where_they_are(whole, tmp_path):
    study, share = whole.copy_into(tmp_path), whole.root.parent / "share"
    workspace, video = Workspace(study.root), share / f"{UNANNOTATED}.mp4"
    assert {path.stat().st_mode & 0o777 for path in share.iterdir()} == {0o440}
    assert video.read_bytes() not in [path.read_bytes() for path in (study.root / ".dvc/cache").glob("files/*/*/*")]

    before = hash_paths(study.root / "data", study.root / "models", workspace.reports)
    share.rename(away := share.with_name("away"))
    try:
        assert "share_that_must_be_mounted" in study.run("dvc", "repro", status=255)
        assert "mount that" in study.run("dvc", "repro", "--force", "--single-item", "link", status=255)
    finally:
        away.rename(share)
    assert hash_paths(study.root / "data", study.root / "models", workspace.reports) == before

    encoded, kept = set(workspace.encoding_cache.iterdir()), shutil.move(video, tmp_path)
    operation(video, true_phases(study, UNANNOTATED), 70)
    trained_at = (model := workspace.model("phases") / "config.json").stat().st_mtime_ns
    try:
        assert "cohort" in json.loads(study.run("dvc", "status", "--json", "cohort"))
        assert {"phases", "cohort", "encode"} <= study.repro("encode")
    finally:
        shutil.move(kept, video)
    assert model.stat().st_mtime_ns == trained_at
    assert len(set(workspace.encoding_cache.iterdir()) - encoded) == 1


def test_the_review_page_shows_phases_above_gestures_and_corrects_both(whole, tab, tmp_path):
    study = whole.copy_into(tmp_path)
    start_s = find_step(true_phases(study, "sim-02-01"), [STEP]).window[0].start_s
    with review_of(study) as address:
        page = open_case(tab, address, "sim-02-01")
        expect(page.locator("#now")).to_contain_text(f"Phases: {STEP}  ·  Predicted")
        page.select_option("#label", "X")
        page.click("#save")
        expect(page.locator("#saved")).to_contain_text("Saved.")
        page.select_option("#track", "phases")
        click_at(page, start_s + 1)
        page.evaluate(f"document.getElementById('video').currentTime = {start_s + 0.001}")
        expect(page.locator("#label")).to_have_value(STEP)
        for key in ",,,,,[":
            page.keyboard.press(key)
        page.click("#save")
        expect(page.locator("#saved")).to_contain_text("Saved.")
    study.run("surgest", "stage", "cohort")
    workspace = Workspace(study.root)
    window = parse_window(pd.read_parquet(workspace.cases).set_index("case_id")["window"]["sim-02-01"])
    assert window[0].start_s == pytest.approx(start_s - 0.5, abs=0.02)
    assert pd.read_parquet(workspace.annotations).query("case_id == 'sim-02-01'")["label"].iloc[0] == "X"
