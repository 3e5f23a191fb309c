"""A random search with Ray Tune. ASHA's steps are folds, so a poor trial stops after its first few."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from surgest.core.errors import InputError
from surgest.ops.ray.cluster import RETRIES, as_on_driver, connect, gpus_per_job
from surgest.storage.scratch import scratch_folder
from surgest.training.search_record import Trial
from surgest.training.search_space import Range, Space
from surgest.workspace.params import Params

# An objective takes changes to the settings and a fold's place, and gives that fold's figures.
Objective = Callable[[Mapping[str, Any], int], Mapping[str, float]]


def run_trials(
    params: Params, space: Space, objective: Objective, folds: int, shared_folder: Path, needs_gpu: bool
) -> list[Trial]:
    """Run a search and return its trials. A seed draws the same ones, so an objective that caches lets it resume."""
    # Tune's own files are thrown away.
    os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"
    ray = connect(params.compute)
    gpus = gpus_per_job(ray) if needs_gpu else 0
    from ray import tune
    from ray.tune.schedulers import ASHAScheduler
    from ray.tune.search import BasicVariantGenerator

    class KeepBaselineScheduler(ASHAScheduler):
        """An ASHA that runs the settings of params.yaml on every fold, so that no winner does worse than they do."""

        def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
            decision = super().on_trial_result(tune_controller, trial, result)
            return decision if trial.config["number"] or result["folds"] == folds else self.CONTINUE

    def domain(values: Range | list[Any]) -> Any:
        if isinstance(values, Range):
            return (tune.loguniform if values.log else tune.uniform)(values.low, values.high)
        return tune.randint(0, len(values))

    def changes_in(config: Mapping[str, Any]) -> dict[str, Any]:
        drawn = config["drawn"].items() if config["number"] else ()
        return {
            key: float(f"{value:.3g}") if isinstance(values := space[key], Range) else values[value]
            for key, value in drawn
        }

    def trial(config: Mapping[str, Any]) -> None:
        by_fold, so_far = [], list[dict[str, float]]()
        for fold in range(folds):
            try:
                by_fold.append(objective(changes_in(config), fold))
            except InputError as error:
                tune.report({"score": -float("inf"), "folds": fold + 1, "so_far": so_far, "problem": str(error)})
                return
            so_far.append(pd.DataFrame(by_fold).mean().to_dict())
            tune.report({"score": so_far[-1]["score"], "folds": fold + 1, "so_far": list(so_far)})

    anywhere = as_on_driver(trial)
    shared_folder.mkdir(parents=True, exist_ok=True)
    with scratch_folder(shared_folder.absolute()) as storage:
        results = tune.Tuner(
            tune.with_resources(lambda config: anywhere(config), {"cpu": 1, "gpu": gpus}),
            param_space={
                "number": tune.grid_search(list(range(params.tune.trials))),
                "drawn": {key: domain(values) for key, values in space.items()},
            },
            tune_config=tune.TuneConfig(
                search_alg=BasicVariantGenerator(max_concurrent=params.tune.at_once or 0, random_state=params.seed),
                scheduler=KeepBaselineScheduler("folds", "score", "max", max_t=folds, reduction_factor=2),
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                name="search",
                storage_path=str(storage),
                verbose=0,
                failure_config=tune.FailureConfig(max_failures=RETRIES),
            ),
        ).fit()
        for error in results.errors:
            raise cause if isinstance(cause := getattr(error, "cause", None), InputError) else error
        ended = [dict(results[index].metrics or {}) for index in range(len(results))]
    # After Ctrl-C, Tune returns what it has. That must not pass for a whole search.
    if sum(bool(last.get("done")) for last in ended) < params.tune.trials:
        raise KeyboardInterrupt
    ended.sort(key=lambda last: last["config"]["number"])
    return [
        Trial(changes=changes_in(last["config"]), figures=last["so_far"], problem=last.get("problem")) for last in ended
    ]
