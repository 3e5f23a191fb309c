"""A bundle goes to hospitals that keep their video, and their summaries come back."""

import json
import shutil
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from builders import write_video
from manuscripts import tables
from released import unpack
from test_promotion import WITHOUT_EXTRAS
from test_registry import FIRST_VERSIONS, client_of, versions

from surgest import (
    InputError,
    combine_validations,
    export_bundle,
    read_timelines,
    score_timelines,
    simulate_cohort,
    validate_model,
)
from surgest.cohort.recordings import footage_of
from surgest.workspace.params import set_params
from surgest.workspace.paths import Workspace

pytestmark = pytest.mark.slow
TRAINING_STAGES = ("live", "style", "outcome_model", "paper_protocol", "concordance")


def cases_of(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.fixture(scope="module")
def hospitals(finished, once):
    """North has a workspace that never ran, and the light install. South has a case table, and some odd cases."""

    def make(root):
        export_bundle(root / "bundle.zip", model=finished.root, fingerprints=True, waive={"privacy": "a test"})
        north = simulate_cohort(root / "north", surgeons=4, cases_per_surgeon=4, duration_s=20, seed=1)
        south = shutil.copytree(north / "data/raw", root / "south")
        cases = cases_of(south / "cases.csv").assign(case_id=lambda own: "new-" + own["case_id"])
        cases[::2].to_csv(north / "data/raw/cases.csv", index=False)
        write_video(south / "black.mp4", [np.zeros((120, 160, 3), np.uint8)] * 100, fps=10)
        odd = [
            {"case_id": "black", "video": "black.mp4"},
            {"case_id": "unfilmed"},
            {"case_id": "brief", "video": cases["video"][0], "window": "0:01-0:05"},
        ]
        odd = pd.DataFrame(odd).assign(site="south", surgeon="S", function_score="50")
        pd.concat([cases[1::2], odd]).drop(columns="recovered").to_csv(south / "cases.csv", index=False)

        light = [sys.executable, "-c", WITHOUT_EXTRAS, "validate", north, "--model", root / "bundle.zip"]
        finished.run(*light, "--out", north / "validated")
        validate_model(south / "cases.csv", south / "validated", model=root / "bundle.zip")
        for each in (north, south):
            (root / "inbox").mkdir(exist_ok=True)
            shutil.copy(each / "validated/summary.json", root / f"inbox/{each.name}.json")

    return once("hospitals", make)


def metrics_of(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_a_workspace_that_never_ran_gets_the_figures_of_score_and_analyze(hospitals, finished, surgest, look, tmp_path):
    out, raw = hospitals / "north/validated", hospitals / "north/data/raw"
    metrics, cases = metrics_of(out), cases_of(raw / "cases.csv")
    truth = {case.case_id: next(iter(read_timelines(raw / case.annotation).values())) for case in cases.itertuples()}
    taxonomy = Workspace(finished.root).params.taxonomy
    scores = score_timelines(truth, read_timelines(out / "timelines.csv"), 5, taxonomy=taxonomy)
    assert {key: metrics["recognition"][key] for key in scores} == pytest.approx(scores)
    assert metrics["recognition"]["development"]["edit"] == finished.metrics("recognition")["segmenter"]["edit"]
    assert (metrics["external"], (hospitals / "north/data/cohort").exists()) == (True, False)

    row = pd.read_csv(out / "predictions.csv").query("of == 'function_score'").dropna(subset="prediction").iloc[0]
    video = raw / cases.set_index("case_id")["video"][row["case_id"]]
    able = finished.copy_into(tmp_path).as_if_better_than_chance()
    assert surgest("analyze", video, "--model", able.root, "--out", tmp_path).status == 0
    analysed = json.loads((tmp_path / video.stem / "outcome.json").read_text())["outcomes"]["function_score"]
    assert row["prediction"] == pytest.approx(analysed["prediction"])
    assert "External validation" in look(out / "index.html").inner_text("h1")


def test_cases_with_no_prediction_are_counted_and_a_missing_outcome_is_named(hospitals):
    metrics = metrics_of(hospitals / "south/validated")
    why = pd.read_csv(hospitals / "south/validated/predictions.csv").set_index("case_id")["no_prediction"]
    assert why[["black", "unfilmed", "brief"]].tolist() == ["unfamiliar", "no_video", "length"]
    assert metrics["outcomes"]["function_score"]["no_prediction"] == why.value_counts().to_dict()
    assert "recovered" not in metrics["outcomes"]
    assert "predicts recovered, but the cohort has no such column" in metrics["notes"][0]


def test_the_summaries_alone_are_pooled(hospitals, look, tmp_path):
    pooled = combine_validations(sorted((hospitals / "inbox").iterdir()), tmp_path)
    low, high = sorted(
        metrics_of(hospitals / each / "validated")["recognition"]["accuracy"] for each in pooled["cohorts"]
    )
    assert low < pooled["recognition"]["accuracy"] < high
    assert look(tmp_path / "index.html").locator("img").count() >= 2


def test_videos_that_trained_the_model_are_known_under_any_name(hospitals, finished, tmp_path):
    bundle, workspace = hospitals / "bundle.zip", Workspace(finished.root)
    with zipfile.ZipFile(bundle) as archive:
        texts = b"".join(archive.read(name) for name in archive.namelist() if name.endswith(".json")).decode()
    hashes = [each[:12] for parts in pd.read_parquet(workspace.videos)["parts"] for each in footage_of(parts)]
    assert not [each for each in (*hashes, "sim-0", "surgeon-0") if each in texts]

    # The first trained the outcome model alone, since it has no annotation. The second is held out.
    for number, case_id in enumerate(("sim-01-04", "sim-03-04")):
        shutil.copy(workspace.raw / f"videos/{case_id}.mp4", tmp_path / f"{number}.mp4")
    rows = ["case_id,site,surgeon,video,function_score", "a,x,S,0.mp4,50", "b,x,S,1.mp4,60"]
    (table := tmp_path / "cases.csv").write_text("\n".join(rows))
    metrics = validate_model(table, tmp_path / "out", model=bundle)
    assert (metrics["external"], metrics["outcomes"]["function_score"]["no_prediction"]) == (
        False,
        {"trained_the_model": 1},
    )
    table.write_text("\n".join(rows[:2]))
    with pytest.raises(InputError, match="trained the model, so it is no external cohort"):
        validate_model(table, tmp_path / "out", model=finished.root)
    bare = export_bundle(tmp_path / "bare.zip", model=finished.root, waive={"privacy": "a test"})
    assert validate_model(table, tmp_path / "out", model=bare)["external"] is None


def test_a_bundle_of_the_first_release_says_that_it_could_not_check(hospitals, tmp_path):
    bundle = unpack(tmp_path, registry=False).parent / "segmenter.zip"
    metrics = validate_model(hospitals / "north", tmp_path / "out", model=bundle)
    assert (metrics["external"], metrics["recognition"]["cases"]) == (None, 8)
    assert metrics["outcomes"]["recovered"]["development"]["cases"] > 10
    assert "could not be checked" in (tmp_path / "out/index.html").read_text()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"taxonomy": {"labels": [*"chkmprsag", "zip"]}}, r"cohort has zip; only the model has e$"),
        ({"outcomes.recovered.kind": "continuous"}, "recovered has `kind: continuous` in the cohort, and binary in"),
    ],
)
def test_a_workspace_that_differs_from_the_model_is_told_how(hospitals, params, message, tmp_path):
    north = shutil.copytree(hospitals / "north", tmp_path / "north")
    set_params(north / "params.yaml", params)
    with pytest.raises(InputError, match=message):
        validate_model(north, tmp_path / "out", model=hospitals / "bundle.zip")


def test_held_out_cases_retrain_nothing_and_the_card_and_registry_list_every_validation(hospitals, study, monkeypatch):
    def card(model):
        return " ".join(pd.read_csv(study.root / f"reports/cards/surgest-{model}.csv")["text"].dropna())

    assert "no external validation" in card("outcome")
    raw = shutil.copytree(hospitals / "north/data/raw", study.root / "data/raw/north")
    new = cases_of(raw / "cases.csv").assign(holdout="yes", site="a new site")
    new[["video", "annotation"]] = "north/" + new[["video", "annotation"]]
    study.write_cases(pd.concat([study.cases().drop(index=11), new]))
    shutil.copytree(hospitals / "inbox", study.root / "validations", dirs_exist_ok=True)
    earlier = json.loads((hospitals / "inbox/north.json").read_text()) | {"models": {"outcome_model": "0"}}
    (study.root / "validations/west.json").write_text(json.dumps(earlier))

    ran = study.repro()
    assert {"validation", "cards", "registry"} <= ran
    assert not [each for each in ran if each.startswith(("train", "best_")) or each in TRAINING_STAGES]
    assert versions(study) == FIRST_VERSIONS

    # They are the cases that north validated the bundle on.
    here, there = metrics_of(study.root / "reports/validation"), metrics_of(hospitals / "north/validated")
    assert (here["external"], here["held_out"], here["models"]) == (False, True, there["models"])
    assert here["recognition"]["edit"] == pytest.approx(there["recognition"]["edit"])
    spearman = there["outcomes"]["function_score"]["spearman"]
    assert here["outcomes"]["function_score"]["spearman"] == pytest.approx(spearman)

    for model in ("outcome", "segmenter"):
        assert "held-out cases of the same study. It has been validated in 2 external cohorts." in card(model)
        tags = client_of(study).get_model_version(f"surgest-{model}", "1").tags
        assert ("south" in tags["validation_external"], "cases)" in tags["validation_held_out"]) == (True, True)
    assert "1 validation on file is of another version" in card("outcome")
    assert "no external validation" in card("frame")
    study.run("surgest", "manuscript")
    validations = tables(study.root / "reports/manuscript")["Validation"]["Validation"]
    assert [validations.str.contains(name).any() for name in ("north", "south", "west")] == [True, True, False]

    for name, _ in FIRST_VERSIONS:
        client_of(study).set_registered_model_alias(name, "sent", "1")
    monkeypatch.chdir(study.root)
    by_alias = validate_model(".", "validations/own", model="sent")
    assert (by_alias["cases_that_trained"], by_alias["models"]) == (15, there["models"])
    assert "predictions.csv" not in study.run("git", "status", "--short", "--untracked-files")
