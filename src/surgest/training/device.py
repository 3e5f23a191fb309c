"""Where PyTorch runs: on a GPU where there is one, without being asked."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import torch


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def half_type() -> torch.dtype | None:
    """The narrower type that the device computes faster. A CPU that only emulates one is slower with it."""
    if torch.cuda.is_available():
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else None


def has_int8() -> bool:
    """Whether the device is a CPU with VNNI. On others, sums of 8-bit products can saturate."""
    capabilities = torch.cpu.get_capabilities()
    return not torch.cuda.is_available() and any(capabilities.get(name) for name in ("avx512_vnni", "avx_vnni"))


def training_workers() -> Literal["processes", "this thread"]:
    """Small models train fastest side by side, one on each core; on a GPU they take turns."""
    return "this thread" if torch.cuda.is_available() else "processes"


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums split over threads round differently, so weights would depend on the number of cores."""
    threads = torch.get_num_threads()
    # Setting the number, even to what it is, makes PyTorch forget its compiled kernels.
    if threads > 1:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        if threads > 1:
            torch.set_num_threads(threads)
