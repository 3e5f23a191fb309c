import shutil
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from builders import write

from surgest.cohort.splits import Split
from surgest.experiments.folds import Fold, run_folds
from surgest.workspace.paths import Workspace

SPLIT = Split(1, ("a",), (), ("b",))


@dataclass
class Counting:
    """A kind that is its own model."""

    workspace: Workspace
    settings: int = 0
    fits: list = field(default_factory=list)
    finetunes, needs_gpu = False, True

    def fingerprint(self):
        return self.settings

    def fit(self, split, seed):
        self.fits.append(seed)
        return self, {"loss": [0.5]}

    def save(self, folder):
        (folder / "inner").mkdir(parents=True)
        (folder / "inner/weights").write_text("learned")


def scores(kind, model, split):
    return {split.test[0]: np.array([0.1, np.inf])}


@pytest.fixture
def kind(tmp_path, monkeypatch):
    monkeypatch.setattr("surgest.training.device.training_workers", lambda: "this thread")
    return Counting(Workspace(write(tmp_path / "params.yaml", "taxonomy: dissection").parent, "stage"))


@pytest.mark.parametrize("damaged", ["model/inner/weights", "result"])
def test_a_finished_fold_comes_back_with_its_model_unless_its_entry_is_damaged(kind, tmp_path, damaged):
    fold = Fold(kind, SPLIT, 0, scores, tmp_path / "models/fold")

    def rerun():
        shutil.rmtree(tmp_path / "models", ignore_errors=True)
        assert run_folds([fold], "Training") == [({"loss": [0.5]}, {"b": [0.1, np.inf]})]
        assert (fold.folder / "inner/weights").read_text() == "learned"
        return len(kind.fits)

    assert [rerun(), rerun()] == [1, 1]
    (entry,) = kind.workspace.checkpoints.iterdir()
    (entry / damaged).write_bytes((entry / damaged).read_bytes()[:-1] + b"!")
    assert rerun() == 2


def test_a_fold_is_trained_again_only_if_its_settings_split_seed_or_evaluation_differ(kind):
    fold = Fold(kind, SPLIT, 0)
    others = [
        replace(fold, kind=replace(kind, settings=1)),
        replace(fold, split=replace(SPLIT, train=("c",))),
        replace(fold, seed=1),
        replace(fold, evaluate=scores),
    ]
    results = run_folds([fold, *others, fold], "Training")
    assert run_folds([fold, *others, fold], "Training") == results
    assert (len(kind.fits), [each.evaluation is not None for each in results].index(True)) == (5, 4)
