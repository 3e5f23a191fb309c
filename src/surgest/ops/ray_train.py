"""Running one training function on several workers at once, with Ray Train."""

import logging
import tempfile
from collections.abc import Callable
from pathlib import Path

from surgest.errors import InputError
from surgest.ops.ray_cluster import RETRIES, as_on_driver, connect, gpus_per_job
from surgest.params import ComputeSettings


def train_together(compute: ComputeSettings, train: Callable[[], object], shared_folder: Path) -> None:
    """Each worker calls `train` inside one process group. If one dies, all call it again."""
    ray, workers = connect(compute), compute.workers_per_model
    from ray.train import FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
    from ray.train.torch import TorchTrainer

    use_gpu = bool(gpus_per_job(ray))
    kind = "GPU" if use_gpu else "CPU"
    # Ray would wait for them for ever.
    if workers > (found := int(ray.cluster_resources().get(kind, 0))):
        raise InputError(f"compute.workers_per_model is {workers}, but Ray has {found} {kind}(s)")
    logging.getLogger("ray.train").setLevel(logging.WARNING)
    anywhere = as_on_driver(train)

    def on_each_worker() -> None:
        import torch
        from ray.train.torch import get_device

        if use_gpu:
            torch.cuda.set_device(get_device())
        anywhere()

    shared_folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=shared_folder.absolute(), ignore_cleanup_errors=True) as storage:
        trainer = TorchTrainer(
            on_each_worker,
            scaling_config=ScalingConfig(num_workers=workers, use_gpu=use_gpu),
            run_config=RunConfig(storage_path=storage, failure_config=FailureConfig(max_failures=RETRIES)),
        )
        try:
            trainer.fit()
        except TrainingFailedError as error:
            failures = getattr(error, "worker_failures", {}).values()
            raise next((each for each in failures if isinstance(each, InputError)), error) from None
