"""A workspace of an earlier release is upgraded by its own make targets, and loses nothing."""

import json
import re

import pandas as pd
import pytest
from released import RELEASES, unpack
from studies import Study

from surgest.ops.mlflow.registry import Registry
from surgest.workspace.params import Params, set_params
from surgest.workspace.paths import Workspace

pytestmark = pytest.mark.slow


def keys(metrics):
    return {
        (key, *inner)
        for key, value in metrics.items()
        for inner in [(), *(keys(value) if isinstance(value, dict) else ())]
    }


def stored(study):
    """Return what no run may lose or make again."""
    workspace = Workspace(study.root)
    searches = {
        path.stem: path.read_bytes()
        for path in study.root.glob("data/searches/*")
        if json.loads(path.read_text())["trials"]
    }
    return {
        "params": Params.read(workspace.params_file),
        "searches": searches,
        "folds": pd.read_parquet(workspace.folds).to_dict(),
        "encodings": {path.stat().st_ino for path in workspace.encoding_cache.glob("*/*")},
        "champions": {
            each.name: each.aliases for each in Registry(workspace).client.search_registered_models() if each.aliases
        },
    }


def listed(output, title):
    return set(re.search(rf"{title}.*:\n((?:  .*\n)+)", output)[1].split()) - {"none"}


@pytest.mark.parametrize("release", RELEASES)
def test_make_upgrades_it_and_it_loses_nothing(tmp_path, site_packages, monkeypatch, release):
    # `make test` sets this.
    monkeypatch.delenv("MAKELEVEL", raising=False)
    study = Study(unpack(tmp_path, release=release), site_packages)
    before, pipeline = stored(study), (study.root / "dvc.yaml").read_bytes()
    released = {path.stem: keys(study.metrics(path.stem)) for path in study.root.glob("reports/metrics/*.json")}
    counts = {1: [4, 16, 4], 2: [4, 32, 6]}[release]
    assert [len(before[each]) for each in ("searches", "encodings", "champions")] == counts

    refused = study.run("dvc", "repro", status=255)
    assert (refused.count("`surgest upgrade`"), "Traceback" in refused) == (1, False)
    assert (study.root / "dvc.yaml").read_bytes() == pipeline
    said = study.run("surgest", "upgrade", "--dry-run")
    assert "Videos to decode:\n  none" in said
    assert "train@segmenter" in listed(said, "will rerun")

    if release == 1:
        # Its Makefile calls DVC, which has read the old pipeline before surgest can do anything.
        assert "run the same command again" in study.run("make", "run", status=2)
    study.run("make", "run")
    assert stored(study) == before
    lost = {(name, *key) for name, old in released.items() for key in old - keys(study.metrics(name))}
    # CHANGELOG.md has the end of `pooled`.
    assert {key for key in lost if "pooled" not in key} == set()
    final = json.loads((study.root / "models/segmenter/config.json").read_text())
    assert final["settings"]["decoding"]["emission_weight"] == 12
    assert (study.root / "reports/index.html").is_file()
    assert listed(study.run("surgest", "upgrade"), "will rerun") == set()

    set_params(study.root / "params.yaml", {"features.first_s": 5})
    said = study.run("surgest", "upgrade", "--dry-run")
    assert listed(said, "will rerun") == {"settings"}
    assert listed(said, "only if") >= {"features", "associations", "registry"}
