"""Starting Ray so that it calls no one, or joining a cluster, and running jobs on it."""

import atexit
import logging
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from surgest.core.errors import InputError
from surgest.core.offline import stay_offline
from surgest.core.parallel import progress
from surgest.ops.code_hash import PACKAGE
from surgest.storage.hashing import hash_file, hash_values
from surgest.workspace.params import ComputeSettings

OBJECT_STORE_BYTES = 256 * 2**20
# How often a job starts again after its process or its node has died.
RETRIES = 3
SWITCHES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
    # Under `uv run`, Ray would upload the working folder, which holds the patients' data.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}


@cache
def connect(compute: ComputeSettings) -> Any:
    """The `ray` module, connected until the process ends. An inherited RAY_ADDRESS counts only under `auto`."""
    os.environ.update(SWITCHES)
    if compute.ray_address in (None, "local"):
        return _start_here(compute)
    import ray

    try:
        ray.init(address=compute.ray_address, logging_level=logging.WARNING, log_to_driver=False)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"compute.ray_address: no Ray cluster answers at {compute.ray_address}: {error}") from error
    return ray


def _start_here(compute: ComputeSettings) -> Any:
    """Ray asks cloud metadata addresses who it is, even with usage statistics off, unless its home has this file."""
    # Not under TMPDIR, which may be too long for the names of Ray's sockets.
    home, real_home = Path(tempfile.mkdtemp(prefix="ray", dir="/tmp")), str(Path.home())
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    # Downloaded models stay where they are.
    os.environ.setdefault("XDG_CACHE_HOME", f"{real_home}/.cache")
    os.environ.update(
        HOME=str(home),
        # Despite its name, this is what selects loopback.
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=secrets.token_hex(32),
        GLOO_SOCKET_IFNAME="lo",
        NCCL_SOCKET_IFNAME="lo",
    )
    try:
        import ray
        import torch

        if (compute.gpus or 0) > (found := torch.cuda.device_count()):
            raise InputError(f"compute.gpus is {compute.gpus}, but this machine has {found}")
        ray.init(
            address="local",
            include_dashboard=False,
            num_gpus=compute.gpus or min(1, found),
            object_store_memory=OBJECT_STORE_BYTES,
            logging_level=logging.WARNING,
            log_to_driver=False,
            _temp_dir=str(home),
        )
    finally:
        os.environ["HOME"] = real_home
    atexit.register(ray.shutdown)
    return ray


def gpus_per_job(ray: Any) -> int:
    return int(ray.cluster_resources().get("GPU", 0) >= 1)


def run_jobs(
    compute: ComputeSettings, work: Callable[[Any], Any], items: Sequence[Any], description: str, needs_gpu: bool
) -> list[Any]:
    """Results in the items' order. A job may run twice, so it must write nothing that it cannot write again."""
    ray = connect(compute)
    # Left to itself, Ray starts a new process for every job on a GPU, and each would load its models again.
    options = {"num_gpus": gpus_per_job(ray) if needs_gpu else 0, "max_calls": 0, "max_retries": RETRIES}
    remote = ray.remote(name=description, **options)(lambda work, item: work(item))
    shared = ray.put(as_on_driver(work))
    pending = [remote.remote(shared, item) for item in items]
    try:
        return [ray.get(each) for each in progress(pending, description)]
    except ray.exceptions.RayTaskError as error:
        raise (error.cause if isinstance(error.cause, InputError) else error) from None


def as_on_driver(work: Callable[..., Any]) -> Callable[..., Any]:
    """`work`, to be run on any node: in this folder, and only with this code."""
    folder, code = Path.cwd(), _installed_code()

    def there(*arguments: Any) -> Any:
        if _installed_code() != code:
            raise InputError(f"the node {os.uname().nodename} has another surgest; install the same one on every node")
        if not (folder / "params.yaml").is_file():
            raise InputError(f"the node {os.uname().nodename} does not see {folder}; keep it on shared storage")
        os.chdir(folder)
        stay_offline()
        return work(*arguments)

    return there


@cache
def _installed_code() -> str:
    return hash_values([hash_file(path) for path in sorted(PACKAGE.rglob("*.py"))])
