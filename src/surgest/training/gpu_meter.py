"""Measuring a stretch of work: its time, and how much of the GPU it takes."""

import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from statistics import fmean

import torch

from surgest.training.device import best_device

POLL_S = 0.2


@dataclass
class Usage:
    seconds: float = 0.0
    # Both are None on a CPU. The first is also None where nvidia-smi does not give it.
    gpu_percent: float | None = None
    peak_gb: float | None = None


@contextmanager
def metered() -> Iterator[Usage]:
    """Measure the work inside the block. The figures are filled in when it ends."""
    usage = Usage()
    with _timed(usage) if best_device().type == "cpu" else _on_gpu(usage):
        yield usage


@contextmanager
def _timed(usage: Usage) -> Iterator[None]:
    start = time.perf_counter()
    yield
    usage.seconds = time.perf_counter() - start


@contextmanager
def _on_gpu(usage: Usage) -> Iterator[None]:
    # It is named by its id, since nvidia-smi ignores CUDA_VISIBLE_DEVICES. PyTorch's figure needs another package.
    gpu = f"--id=GPU-{torch.cuda.get_device_properties(0).uuid}"
    query = ["nvidia-smi", gpu, "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits"]
    percents, ended = list[float](), threading.Event()

    def poll() -> None:
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            while not ended.wait(POLL_S):
                percents.append(float(subprocess.run(query, capture_output=True, check=True, timeout=10).stdout))

    torch.cuda.reset_peak_memory_stats()
    threading.Thread(target=poll, daemon=True).start()
    try:
        with _timed(usage):
            yield
            torch.cuda.synchronize()
    finally:
        ended.set()
    usage.gpu_percent = fmean(percents) if percents else None
    usage.peak_gb = torch.cuda.max_memory_allocated() / 1e9
