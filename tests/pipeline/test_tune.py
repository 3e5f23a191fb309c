"""A small real search. surgest starts Ray itself here, behind its guard."""

import json

import pytest
from test_registry import client_of

from surgest.storage.hashing import hash_paths
from surgest.training.search_record import Search
from surgest.workspace.params import set_params
from surgest.workspace.paths import Workspace

pytestmark = pytest.mark.slow

FOLDERS = {"frame_model": "frame", "segmenter": "segmenter", "style": "style", "outcome_model": "outcome"}
# params.yaml is made poor on purpose, so that any search finds better.
POOR = {
    "frame_model.schedule.learning_rate": 1e-6,
    "segmenter.schedule": {"epochs": 3, "learning_rate": 1e-6},
    "style.schedule": {"learning_rate": 1e-6},
    "outcome_model.models": ["linear"],
    "outcome_model.folds": 2,
    "paper_protocol.seeds": [],
    "live.train": False,
}
RATES = {"schedule.learning_rate": {"low": 0.001, "high": 0.01, "log": True}}
SPACES = {
    "frame_model": RATES,
    "segmenter": RATES,
    "style": RATES,
    "outcome_model": {"linear.penalties": [[0.01], [1000]], "linear.screened_features": [[1], [2]]},
}


@pytest.fixture(scope="module")
def tuned(finished, tmp_path_factory):
    """The study, and the hashes of its out-of-fold results before the search."""
    study = finished.copy_into(tmp_path_factory.mktemp("tuned"))
    set_params(study.root / "params.yaml", POOR | {"tune.trials": 4, "tune.at_once": 1, "tune.spaces": SPACES})
    study.repro("score", "outcome_model", "style")
    before = out_of_fold(study)
    study.run_offline("make", "tune", forked=("dvc",))
    return study, before


def out_of_fold(study):
    workspace = Workspace(study.root)
    parts = (workspace.scores, workspace.outcome_predictions, workspace.fold_models("style"), workspace.style_metrics)
    return [hash_paths(part) for part in parts]


def settings_of(study, model):
    return json.loads((study.root / f"models/{FOLDERS[model]}/config.json").read_text())["settings"]


@pytest.mark.parametrize("model", SPACES)
def test_the_final_model_takes_the_best_settings(tuned, model):
    study, _ = tuned
    search = Search.read(Workspace(study.root).search(model))
    assert (len(search.trials), search.trials[0].changes) == (4, {})
    assert len(search.trials[0].figures) == search.folds
    assert "sim-03-04" not in search.cases
    assert search.best.changes or model == "outcome_model"
    for key, value in search.best.changes.items():
        section, name = key.split(".")
        assert settings_of(study, model)[section][name] == value
    card = (study.root / f"reports/cards/surgest-{FOLDERS[model]}.html").read_text()
    assert ("which that search did not choose" in card) == bool(search.best.changes)


def test_no_out_of_fold_figure_knows_of_the_search_and_dvc_versions_its_result(tuned):
    study, before = tuned
    assert out_of_fold(study) == before
    assert study.repro() == set()
    assert "models/best_settings/segmenter.json" in (study.root / "dvc.lock").read_text()


def test_ray_tries_to_reach_nothing_but_loopback(tuned):
    assert tuned[0].calls_beyond_loopback() == []


def test_trials_are_child_runs_of_their_search(tuned):
    client = client_of(tuned[0])
    experiment = [client.get_experiment_by_name("surgest").experiment_id]
    (parent,) = client.search_runs(experiment, "attributes.run_name = 'search-segmenter'")
    trials = client.search_runs(experiment, f"tags.mlflow.parentRunId = '{parent.info.run_id}'")
    assert len(trials) == 4
    assert parent.data.metrics["best_score"] in [trial.data.metrics["score"] for trial in trials]


def test_a_param_searches_in_repro_where_poor_trials_stop_early_and_finished_folds_are_kept(tuned, tmp_path):
    study = tuned[0].copy_into(tmp_path)
    workspace = Workspace(study.root)

    def kept():
        return {path: path.stat().st_mtime_ns for path in workspace.fold_cache.glob("*/result")}

    before, earlier = kept(), Search.read(workspace.search("style"))
    set_params(study.root / "params.yaml", {"tune.in_repro": True, "tune.trials": 7})
    study.repro("best_style_settings")
    search = Search.read(workspace.search("style"))
    assert [trial.changes for trial in search.trials[:4]] == [trial.changes for trial in earlier.trials]
    assert before.items() < kept().items()
    assert {len(trial.figures) for trial in search.trials} > {search.folds}


def test_a_search_is_dropped_once_its_settings_or_its_cases_no_longer_hold(tuned, tmp_path):
    study = tuned[0].copy_into(tmp_path)
    workspace = Workspace(study.root)
    set_params(study.root / "params.yaml", {"style.dropout": 0.1})
    assert "`style` in params.yaml has changed" in study.run("dvc", "repro", "best_style_settings")
    cases = study.cases()
    study.write_cases(cases.assign(holdout=cases["holdout"].mask(cases["case_id"] == "sim-01-01", "yes")))
    assert "now held out or gone" in study.run("dvc", "repro", "best_settings@frame_model")
    for model in ("style", "frame_model"):
        assert json.loads(workspace.best_settings(model).read_text())["changes"] == {}
