"""A workspace of the first release runs with today's surgest: untouched, and then upgraded."""

import json
import re

import pandas as pd
import pytest
from released import unpack
from studies import Study

from surgest.ops.mlflow.registry import Registry
from surgest.workspace.params import set_params
from surgest.workspace.paths import Workspace

pytestmark = pytest.mark.slow


def keys(metrics):
    return {
        (key, *inner)
        for key, value in metrics.items()
        for inner in [(), *(keys(value) if isinstance(value, dict) else ())]
    }


def stored(study):
    """What no run may lose or make again."""
    workspace = Workspace(study.root)
    searches = {
        path.stem: path.read_bytes()
        for path in study.root.glob("data/searches/*")
        if json.loads(path.read_text())["trials"]
    }
    return {
        "searches": searches,
        "folds": pd.read_parquet(workspace.folds).to_dict(),
        "encodings": {path.stat().st_ino for path in workspace.encoding_cache.glob("*/*")},
        "champions": {
            each.name: each.aliases for each in Registry(workspace).client.search_registered_models() if each.aliases
        },
    }


def listed(output, title):
    return set(re.search(rf"{title}.*:\n((?:  .*\n)+)", output)[1].split()) - {"none"}


def test_it_runs_untouched_and_upgraded_and_loses_nothing(tmp_path, site_packages):
    study = Study(unpack(tmp_path), site_packages)
    before, files = (
        stored(study),
        {name: (study.root / name).read_bytes() for name in ("dvc.yaml", "Makefile", "params.yaml")},
    )
    released = {path.stem: keys(study.metrics(path.stem)) for path in study.root.glob("reports/metrics/*.json")}
    assert [len(before[each]) for each in ("searches", "encodings", "champions")] == [4, 16, 4]

    def assert_whole():
        assert stored(study) == before
        assert all(own <= keys(study.metrics(name)) for name, own in released.items())
        final = json.loads((study.root / "models/segmenter/config.json").read_text())
        assert final["settings"]["decoding"]["emission_weight"] == 12
        assert (study.root / "reports/index.html").is_file()
        assert study.repro() == set()

    study.run("make", "run")
    assert_whole()
    assert {name: (study.root / name).read_bytes() for name in files} == files
    scores = study.metrics("recognition")

    said = study.run("surgest", "upgrade")
    certain, possible = listed(said, "will rerun"), listed(said, "only if")
    assert certain <= study.repro() - {"link", "code"} <= certain | possible
    assert "Videos to decode:\n  none" in said
    assert_whole()
    assert study.metrics("recognition")["segmenter"] == scores["segmenter"]
    assert listed(study.run("surgest", "upgrade"), "will rerun") == set()

    set_params(study.root / "params.yaml", {"features.first_s": 5})
    said = study.run("surgest", "upgrade", "--dry-run")
    assert listed(said, "will rerun") == {"settings"}
    assert listed(said, "only if") >= {"features", "associations", "registry"}
