"""Running heavy jobs on this machine's cores, or on Ray if params.yaml asks for it."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from surgest.ops.ray import cluster as ray_cluster
from surgest.runtime.parallel import fan_out
from surgest.workspace.paths import Workspace

Result = TypeVar("Result")


def _off_the_gpu(work: Callable[[Any], Result], driver_pid: int, item: Any) -> Result:
    from surgest.training.device import cpu_only

    # Each worker that touches CUDA takes GPU memory. A single job runs in the driver, which needs its GPU again.
    if os.getpid() != driver_pid:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    with cpu_only():
        return work(item)


def run_jobs(
    workspace: Workspace,
    work: Callable[[Any], Result],
    items: Sequence[Any],
    description: str,
    *,
    finetunes: bool = False,
    in_threads: bool = False,
    needs_gpu: bool = True,
) -> list[Result]:
    """Return the results in the items' order. Jobs that fine-tune take turns if each is to have several workers."""
    compute = workspace.params.compute
    if finetunes and compute.workers_per_model > 1:
        return fan_out(work, items, description, "this thread")
    if compute.ray_address or (compute.gpus or 0) > 1:
        return ray_cluster.run_jobs(compute, work, items, description, needs_gpu)
    if in_threads:
        return fan_out(work, items, description, "threads")
    if not needs_gpu:
        return fan_out(partial(_off_the_gpu, work, os.getpid()), items, description, "processes")
    # Late, since encoding flow need not wait for PyTorch.
    from surgest.training.device import training_workers

    return fan_out(work, items, description, training_workers())
