"""Search for the settings of models. `make tune` runs this, and `dvc repro` does under `tune.in_repro`."""

import logging
from collections.abc import Mapping
from functools import partial
from typing import Any

from surgest.core.errors import InputError
from surgest.experiments.cache import remembered
from surgest.experiments.objectives import Objective, objective_of
from surgest.ops.code_hash import code_hash
from surgest.ops.ray_tune import run_trials
from surgest.storage.files import atomic_write
from surgest.storage.hashing import hash_values
from surgest.training.search_record import Search
from surgest.training.search_space import Model, changed
from surgest.workspace.params import ComputeSettings
from surgest.workspace.paths import Workspace

logger = logging.getLogger(__name__)


def run(workspace: Workspace, *models: Model) -> None:
    for model in models:
        space = workspace.params.tune.spaces.get(model)
        objective = objective_of(workspace, model) if space else "params.yaml gives it no space under tune.spaces"
        if isinstance(objective, str):
            logger.info("The settings of %s are not searched: %s.", model, objective)
            continue
        search = _search(workspace, model, objective)
        if (best := search.best) is None:
            raise InputError(
                f"no trial of {model} ran on every fold: {next(filter(None, (each.problem for each in search.trials)))}"
            )
        with atomic_write(workspace.search(model)) as path:
            search.write(path)
        for number, trial in enumerate(search.trials, start=1):
            if trial.problem:
                logger.warning("Trial %d of %s failed: %s", number, model, trial.problem)
        found = ", ".join(f"{key}: {value}" for key, value in best.changes.items()) or "those of params.yaml"
        logger.info("The best settings of %s in %d trials: %s.", model, len(search.trials), found)


def _search(workspace: Workspace, model: Model, objective: Objective) -> Search:
    params = workspace.params
    start = params.hash_of(model)
    scored_on = hash_values(objective.basis, params.seed, code_hash("surgest.experiments.objectives"))
    basis = hash_values(scored_on, start, params.tune.trials, params.tune.model_dump()["spaces"][model])
    if workspace.search(model).exists() and (earlier := Search.read(workspace.search(model))).basis == basis:
        return earlier
    logger.info("Searching the settings of %s on %d folds.", model, objective.folds)
    score = partial(_score, workspace, model, objective, scored_on)
    trials = run_trials(params, model, score, objective.folds, workspace.cache / "ray")
    facts = {"cases": objective.cases, "measure": objective.measure, "folds": objective.folds, "trials": trials}
    return Search.model_validate({"basis": basis, "start": start, **facts})


def _score(
    workspace: Workspace, model: Model, objective: Objective, scored_on: str, changes: Mapping[str, Any], fold: int
) -> dict[str, float]:
    settings = changed(getattr(workspace.params, model), changes)
    # A trial has one worker.
    own = workspace.with_params(**{model: settings}, compute=ComputeSettings())
    return remembered(workspace, "tune", (scored_on, settings.model_dump(), fold), partial(objective.score, own, fold))
