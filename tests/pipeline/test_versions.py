"""DVC's own commands, on a workspace."""

import json
import os
import shutil
from contextlib import contextmanager
from dataclasses import replace
from urllib.request import Request

import pytest
from servers import OPENER, free_ports, serving

from surgest.ops.mlflow.registry import Registry
from surgest.storage.hashing import hash_paths
from surgest.workspace.paths import Workspace

pytestmark = pytest.mark.slow

AUTHOR = ["-c", "user.name=test", "-c", "user.email=test@localhost"]


def commit(study):
    study.run("git", "add", "--all")
    study.run("git", *AUTHOR, "commit", "--quiet", "--message", "Update")


def results(study):
    # MLflow imports a model's code as it registers it, and .dvcignore leaves that bytecode out.
    for cache in list(study.root.glob("data/registry/**/__pycache__")):
        shutil.rmtree(cache)
    return [hash_paths(study.root / folder) for folder in ("data", "models", "reports/index.html", "reports/metrics")]


def test_an_experiment_its_differences_and_plots_and_the_way_back_to_older_data(study):
    for key, value in (("user.name", "test"), ("user.email", "test@localhost")):
        study.run("git", "config", key, value)
    commit(study)
    before = results(study)
    study.write_cases(study.cases().replace({"recovered": {"yes": "no", "no": "yes"}}))
    (unsaved := study.root / "data/corrections/new since the last run").write_text("")
    study.run("dvc", "exp", "run", "--name", "short", "-S", "features.first_s=10", "outcome_model")
    assert unsaved.exists()
    assert "short" in study.run("dvc", "exp", "list")
    changed = json.loads(study.run("dvc", "metrics", "diff", "--json"))
    assert list(changed) == ["reports/metrics/outcomes.json"]
    plots = json.loads(study.run("dvc", "plots", "diff", "--json"))
    assert (set(plots), set(plots["data"])) == ({"data"}, {"reports/plots/roc.csv", "reports/plots/reliability.csv"})
    (experiment,) = study.run("git", "for-each-ref", "--format=%(refname)", "refs/exps/*/*/short").split()
    study.run("git", "grep", "-E", "sim-0|surgeon-0", experiment, status=1)

    commit(study)
    study.run("git", "checkout", "--quiet", "HEAD~")
    study.run("dvc", "checkout")
    assert results(study) == before
    assert study.repro() <= {"registry"}


@contextmanager
def folder_remote(study, tmp_path):
    study.run("dvc", "remote", "add", "--default", "store", tmp_path / "store")
    yield


@contextmanager
def s3_remote(study, tmp_path):
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS")
    ports = iter(free_ports(8))
    options = {
        f"-{part}.port{kind}": next(ports) for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    (tmp_path / "s3").mkdir()
    identity = {"name": "study", "credentials": [{"accessKey": "key", "secretKey": "secret"}], "actions": ["Admin"]}
    (tmp_path / "s3.json").write_text(json.dumps({"identities": [identity]}))
    options |= {
        "-dir": tmp_path / "s3",
        "-ip": "127.0.0.1",
        "-ip.bind": "127.0.0.1",
        "-s3.config": tmp_path / "s3.json",
    }
    command = [
        "weed",
        "server",
        "-s3",
        "-master.telemetry=false",
        "-s3.port.iceberg=0",
        *(f"{k}={v}" for k, v in options.items()),
    ]
    url = f"http://127.0.0.1:{options['-s3.port']}"
    with serving(command, f"{url}/healthz", tmp_path / "log", cwd=tmp_path):
        OPENER.open(Request(f"http://127.0.0.1:{options['-filer.port']}/buckets/study/", method="POST")).close()
        study.run("dvc", "remote", "add", "--default", "store", "s3://study/dvc")
        # With keys and a region given, the client asks no metadata address for them.
        settings = {"endpointurl": url, "access_key_id": "key", "secret_access_key": "secret", "region": "us-east-1"}
        for key, value in settings.items():
            study.run("dvc", "remote", "modify", "store", key, value)
        yield


@pytest.mark.parametrize("remote", [folder_remote, s3_remote])
def test_a_fresh_clone_pulls_everything_and_retrains_nothing(study, tmp_path, remote, monkeypatch):
    monkeypatch.setitem(os.environ, "AWS_EC2_METADATA_DISABLED", "true")
    if remote is folder_remote:
        study.run("surgest", "promote", "surgest-style", "--force", "To see it in the clone")
    with remote(study, tmp_path):
        commit(study)
        study.run("dvc", "push")
        study.run("git", "clone", "--quiet", ".", tmp_path / "clone")
        clone = replace(study, root=tmp_path / "clone")
        clone.run("dvc", "pull")
    assert results(clone) == results(study)
    if remote is folder_remote:
        shutil.rmtree(study.root / "mlruns")
        registry = Registry(Workspace(clone.root))
        registry.download(registry.aliased("surgest-style"), tmp_path / "champion")
        assert hash_paths(tmp_path / "champion/style") == hash_paths(study.root / "models/style")
        assert clone.repro() == {"link", "code", "registry"}
        assert len(Registry(Workspace(clone.root)).versions("surgest-segmenter")) == 1
