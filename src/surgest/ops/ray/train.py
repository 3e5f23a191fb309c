"""Running one training function on several workers at once, with Ray Train."""

import logging
import uuid
from collections.abc import Callable
from pathlib import Path

from surgest.core.errors import InputError
from surgest.core.wording import counted
from surgest.ops.ray.cluster import RETRIES, as_on_driver, connect, gpus_per_job
from surgest.storage.scratch import scratch_folder
from surgest.workspace.params import ComputeSettings


def train_together(compute: ComputeSettings, train: Callable[[], object], shared_folder: Path) -> None:
    """Have each worker call `train` inside one process group. If one dies, all call it again."""
    ray, workers = connect(compute), compute.workers_per_model
    from ray.train import FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    use_gpu = bool(gpus_per_job(ray))
    kind = "GPU" if use_gpu else "CPU"
    # Ray would wait for them for ever.
    if workers > (available := int(ray.cluster_resources().get(kind, 0))):
        raise InputError(f"compute.workers_per_model is {workers}, but Ray has {counted(int(available), kind)}")
    logging.getLogger("ray.train").setLevel(logging.WARNING)
    anywhere = as_on_driver(train)

    def on_each_worker(config: dict[str, str]) -> None:
        from ray.train import get_context
        from ray.train.collective import broadcast_from_rank_zero
        from torch import distributed

        from surgest.training.device import best_device

        # They meet through a file. TorchTrainer's port would listen on every interface, and ask a name server.
        meeting = Path(config["storage"], broadcast_from_rank_zero(uuid.uuid4().hex))
        rank = get_context().get_world_rank()
        store = distributed.FileStore(str(meeting), workers)
        backend = "nccl" if use_gpu and best_device().type == "cuda" else "gloo"
        distributed.init_process_group(backend, store=store, rank=rank, world_size=workers)
        anywhere()
        distributed.barrier()
        distributed.destroy_process_group()

    shared_folder.mkdir(parents=True, exist_ok=True)
    with scratch_folder(shared_folder.absolute()) as storage:
        trainer = DataParallelTrainer(
            on_each_worker,
            train_loop_config={"storage": str(storage)},
            scaling_config=ScalingConfig(num_workers=workers, use_gpu=use_gpu),
            run_config=RunConfig(storage_path=str(storage), failure_config=FailureConfig(max_failures=RETRIES)),
        )
        try:
            trainer.fit()
        except TrainingFailedError as error:
            failures = getattr(error, "worker_failures", {}).values()
            raise next((each for each in failures if isinstance(each, InputError)), error) from None
