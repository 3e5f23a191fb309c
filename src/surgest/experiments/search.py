"""A search for a model's settings with Ray Tune, on its folds. No held-out case takes part."""

import logging
from collections.abc import Mapping
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from surgest.cohort.splits import ROLES
from surgest.experiments.folds import run_fold_here
from surgest.experiments.kinds.base import ModelKind
from surgest.ops.ray.tune import run_trials
from surgest.storage.hashing import hash_values
from surgest.training.search_record import Search
from surgest.workspace.params import ComputeSettings

logger = logging.getLogger(__name__)


def search_settings(kind: ModelKind[Any]) -> Search:
    """Search the settings of a model, or return the stored search if its data, settings and code were the same."""
    workspace, params, folds = kind.workspace, kind.workspace.params, kind.search_folds()
    start, space = params.hash_of(kind.name), params.search_space(kind.name)
    described = {key: values if isinstance(values, list) else values.model_dump() for key, values in space.items()}
    basis = hash_values([fold.key() for fold in folds], start, params.tune.trials, described)
    if (path := workspace.search(kind.name)).exists() and (earlier := Search.read(path)).basis == basis:
        return earlier
    numbers = sorted({fold.split.number for fold in folds})
    logger.info("Searching the settings of %s on %d folds.", kind.name, len(numbers))
    # A trial has one worker.
    alone = copy(kind)
    alone.workspace = workspace.with_params(compute=ComputeSettings())
    score = partial(_score, alone, numbers)
    trials = run_trials(params, space, score, len(numbers), workspace.cache / "ray", kind.needs_gpu)
    cases = tuple(sorted({case_id for fold in folds for role in ROLES for case_id in getattr(fold.split, role)}))
    return Search(
        basis=basis, start=start, cases=cases, measure=kind.search_measure, folds=len(numbers), trials=tuple(trials)
    )


def _score(kind: ModelKind[Any], numbers: list[int], changes: Mapping[str, Any], step: int) -> dict[str, float]:
    folds = [fold for fold in kind.changed(changes).search_folds() if fold.split.number == numbers[step]]
    results = [run_fold_here(fold) for fold in folds]
    stopped = {"epochs": results[0].history["kept_epoch"]} if results[0].history.get("validation_loss") else {}
    return {"score": float(np.mean([result.evaluation for result in results])), **stopped}
