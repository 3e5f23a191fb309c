"""What leaves for another hospital: distilled models with no waiver, and never one that knows a withdrawn case."""

import json
import shutil
import zipfile

import pytest
from reencoding import reencode
from test_registry import client_of

from surgest import InputError, export_bundle, export_style, validate_model
from surgest.experiments.kinds.recogniser import RecogniserKind
from surgest.experiments.training import train_recogniser
from surgest.storage.hashing import hash_paths
from surgest.workspace.params import set_params
from surgest.workspace.paths import Workspace

pytestmark = pytest.mark.slow
WAIVER = {"privacy": "a test"}


@pytest.mark.parametrize(("name", "hard"), [("segmenter", False), ("frame_model", False), ("segmenter", True)])
def test_distilling_trains_no_model_but_the_folds_and_the_final_one(study, name, hard, monkeypatch):
    set_params(study.root / "params.yaml", {f"{name}.distillation": {"hard_labels": hard}})
    kind, trained = RecogniserKind(Workspace(study.root), name), []
    fit, final = type(kind.method).fit, hash_paths(kind.folders[0] / "weights.safetensors")

    def counted(method, training):
        trained.append({case.soft_labels is not None for case in training.cases})
        return fit(method, training)

    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.setattr(type(kind.method), "fit", counted)
    train_recogniser(kind)
    assert trained == [{False}, {False}, {not hard}]
    assert hash_paths(kind.folders[0] / "weights.safetensors") != final
    teacher = kind.method.load(kind.workspace.fold_models(name) / "1")
    assert (teacher.config.privacy_defence, "distilled" in kind.remedy().description) == (None, True)


def test_a_refusal_names_the_remedy_and_the_bundle_then_carries_the_audit_of_the_distilled_model(study):
    assert "`segmenter.distillation: true`" in study.run("surgest", "export", status=2)
    off = {f"{model}.train": False for model in ("frame_model", "style", "live")}
    changes = {"segmenter.distillation": True, "outcomes": {}, "paper_protocol.seeds": []}
    set_params(study.root / "params.yaml", off | changes | {"segmenter.schedule": {"epochs": 1, "warmup_epochs": 0}})
    study.run("make", "audit-privacy")
    # A teacher of three or four cases protects too little to pass.
    study.run("surgest", "export", "--waive", "privacy", "a test")
    (own,) = json.loads(zipfile.Path(study.root / "bundle.zip", "privacy.json").read_text())["models"].values()
    assert ("distilled" in own["remedy"]["description"], 0 < own["attack_auc"] < 1) == (True, True)
    assert "figures are those of its teachers" in (study.root / "reports/cards/surgest-segmenter.html").read_text()


def test_no_waiver_exports_a_model_that_learned_from_a_withdrawn_case(study, tmp_path, monkeypatch):
    monkeypatch.chdir(study.root)
    client_of(study).set_registered_model_alias("surgest-segmenter", "champion", "1")
    models = shutil.copytree("models", tmp_path / "models")
    study.run("surgest", "withdraw", "sim-02-03", "--yes")
    # As `dvc pull` would bring them back.
    shutil.copytree(models, "models", dirs_exist_ok=True)
    for model in (None, "."):
        with pytest.raises(InputError, match=r"surgest-segmenter version 1.* has since been withdrawn"):
            export_bundle(tmp_path / "sent", model=model, waive=WAIVER)
    for model in (".", "models/style"):
        with pytest.raises(InputError, match="surgest-style version 1 learned from a case"):
            export_style(tmp_path / "sent", model=model, waive=WAIVER)
    assert not (tmp_path / "sent").exists()


def test_a_training_video_is_known_after_it_is_encoded_anew_scaled_and_trimmed(finished, tmp_path):
    videos = finished.root / "data/raw/videos"
    reencode(videos / "sim-01-01.mp4", tmp_path / "a.mp4")
    reencode(videos / "sim-02-02.mp4", tmp_path / "b.mp4", scale=0.8, from_s=1.1)
    # It is held out, and so trained nothing.
    reencode(videos / "sim-03-04.mp4", tmp_path / "c.mp4")
    rows = ["case_id,site,surgeon,video,function_score", *(f"{each},x,S,{each}.mp4,50" for each in "abc")]
    (table := tmp_path / "cases.csv").write_text("\n".join(rows))
    metrics = validate_model(table, tmp_path / "out", model=finished.root)
    assert (metrics["external"], metrics["cases_that_trained"]) == (False, 2)
    assert metrics["outcomes"]["function_score"]["no_prediction"]["trained_the_model"] == 2
    table.write_text("\n".join(rows[:3]))
    with pytest.raises(InputError, match="every one of its cases trained the model"):
        validate_model(table, tmp_path / "out", model=finished.root)

    # The fingerprints of an earlier release knew only the very same bytes.
    earlier = finished.copy_into(tmp_path).root
    for path in (earlier / "models/development").glob("*.json"):
        record = json.loads(path.read_text()) | {"format_version": 1}
        del record["fingerprints"]["signatures"]
        path.write_text(json.dumps(record))
    assert validate_model(table, tmp_path / "out", model=earlier)["external"] is None
