"""What a search of each model's settings tries to raise, fold by fold. No held-out case takes part."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from surgest.cohort.splits import Split, splits_from_table
from surgest.core.bootstrap import mean_of_defined
from surgest.experiments.frame_data import stored_encoding, train_on
from surgest.experiments.style_data import StyleData
from surgest.experiments.trial_split import trial_basis, try_segmenter
from surgest.outcomes.cross_validation import fit_gestures, obstacle, outer_folds
from surgest.outcomes.study_data import StudyData
from surgest.recognition.auc import mean_auc
from surgest.storage.hashing import hash_paths
from surgest.style.evaluation import model_forecasts
from surgest.training.search_space import Model
from surgest.workspace.labels import load_labels, training_table
from surgest.workspace.params import Recogniser
from surgest.workspace.paths import Workspace
from surgest.workspace.study_data import studies


class Objective(NamedTuple):
    measure: str
    cases: Sequence[str]
    folds: int
    # Takes a workspace with a trial's params, and a fold's place.
    score: Callable[[Workspace, int], dict[str, float]]
    # JSON that changes with its data.
    basis: object


def objective_of(workspace: Workspace, model: Model) -> Objective | str:
    """Or the reason why there is none."""
    if model == "style":
        return _style(workspace)
    return _outcome_model(workspace) if model == "outcome_model" else _recogniser(workspace, model)


def _recogniser(workspace: Workspace, name: Recogniser) -> Objective | str:
    if not (splits := splits_from_table(pd.read_parquet(workspace.splits))):
        return "no recogniser is trained"
    measure, score = {
        "frame_model": ("the mean AUC of videos", _frame_score),
        "segmenter": ("the mean of accuracy, Edit and F1@50", _segmenter_score),
    }[name]
    basis = [trial_basis(workspace, name), hash_paths(workspace.splits)]
    return Objective(measure, list(training_table(workspace).index), len(splits), partial(score, splits), basis)


def _frame_score(splits: Sequence[Split], workspace: Workspace, fold: int) -> dict[str, float]:
    split = splits[fold]
    model, history = train_on(workspace, split.train, split.validation, workspace.params.seed)
    labels = load_labels(workspace, training_table(workspace)["site"].loc[list(split.test)])
    aucs = [
        mean_auc(labels[each].labels, model.predict(stored_encoding(workspace, each)).values) for each in split.test
    ]
    # Videos of one gesture each have no AUC, and then tell no trial from another.
    return {"score": float(np.nan_to_num(mean_of_defined(np.array(aucs)), nan=0.5)), "epochs": history.kept_epoch}


def _segmenter_score(splits: Sequence[Split], workspace: Workspace, fold: int) -> dict[str, float]:
    predictions = try_segmenter(workspace, splits[fold], workspace.params.seed, workspace.params.segmenter)
    scores = pd.DataFrame([each.scores() for each in predictions.values()])
    return {"score": float(scores[["accuracy", "edit", "f1_50"]].mean(axis=None))}


def _style(workspace: Workspace) -> Objective | str:
    params, data = workspace.params, StyleData.read(workspace)
    if params.style.private.epsilon:
        return "settings that were chosen on the cases lie outside the guarantee of private training"
    basis = [
        hash_paths(workspace.style_cases, workspace.annotations, workspace.encodings("segmenter", annotated=True)),
        params.taxonomy.model_dump(),
    ]
    measure = "minus the log-loss of the next gesture"
    return data.obstacle() or Objective(
        measure, list(data.studied.index), len(data.folds), partial(_style_score, data), basis
    )


def _style_score(data: StyleData, workspace: Workspace, fold: int) -> dict[str, float]:
    model, _ = data.train(data.outside(data.folds[fold]), workspace.params.style, workspace.params.seed)
    return {"score": -model_forecasts(model, data.inside(data.folds[fold])).query("step == 1")["log_loss"].mean()}


def _outcome_model(workspace: Workspace) -> Objective | str:
    settings, seed = workspace.params.outcome_model, workspace.params.seed
    main: dict[str, tuple[StudyData, np.ndarray]] = {}
    for _, data in studies(workspace):
        if data.name not in main and not obstacle(data, settings, seed):
            main[data.name] = data, pd.factorize(outer_folds(data, settings, seed), sort=True)[0]
    if not main:
        return "no outcome can be studied"
    cases = sorted({case_id for data, _ in main.values() for case_id in data.cases.index})
    folds = max(int(own.max()) + 1 for _, own in main.values())
    basis = [
        hash_paths(workspace.cases, workspace.outcomes, workspace.features),
        workspace.params.model_dump(include={"outcomes"}),
        cases,
    ]
    measure = "the share of each outcome's variance that is explained"
    return Objective(measure, cases, folds, partial(_outcome_score, list(main.values())), basis)


def _outcome_score(main: Sequence[tuple[StudyData, np.ndarray]], workspace: Workspace, fold: int) -> dict[str, float]:
    shares = []
    for data, folds in main:
        if (test := folds == fold).any():
            model = fit_gestures(data.subset(~test), workspace.params.outcome_model, workspace.params.seed).best
            shares.append(
                1 - np.mean((model.predict(data.features[test]) - data.values[test]) ** 2) / data.values.var()
            )
    return {"score": float(np.mean(shares))}
