"""Timing whole processes, and printing what was measured."""

import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from joblib import cpu_count

from surgest.core.wording import counted
from surgest.runtime.offline import SWITCHES

ENVIRONMENT = os.environ | SWITCHES | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
# Linux carries a process's peak memory over to what it starts, so a small process stands in between.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_maxrss, usage.ru_utime + usage.ru_stime)
"""


class Run(NamedTuple):
    seconds: float
    # The peak is that of the largest single process.
    peak_mb: float
    printed: str
    # Other work on the machine disturbs this less than it does the clock.
    processor_s: float


def run_python(*arguments: str | os.PathLike[str], cwd: Path | None = None) -> Run:
    command, start = [sys.executable, "-c", PEAK_MEMORY, sys.executable, *arguments], time.perf_counter()
    *lines, usage = subprocess.check_output(command, text=True, cwd=cwd, env=ENVIRONMENT).splitlines()
    peak_kib, processor_s = map(float, usage.split())
    return Run(time.perf_counter() - start, peak_kib * 1024 / 1e6, "\n".join(lines), processor_s)


def measure(name: str, *arguments: str | os.PathLike[str]) -> str:
    """Run Python with these arguments, print its row, and return what it printed."""
    run = run_python(*arguments)
    row(name, f"{run.seconds:.1f} s", f"{run.peak_mb:.0f} MB")
    return run.printed


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def table(*titles: str) -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"\nOn {counted(cpu_count(), 'core')} of {model[1] if model else platform.machine()}:\n")
    row(*titles)
    row(*["---"] * len(titles))
