"""Delay and memory of `surgest watch` on 1080p at 30 fps, in real time. Run as `live.py [MINUTES [WORKSPACE]]`."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from footage import briefly_trained, first_video, write_footage
from measuring import row, table

PARTS = 6


def watched(video: Path, workspace: Path) -> np.ndarray:
    """For each label, its delay in seconds and the process's memory in MB."""
    command, found = [sys.executable, "-m", "surgest", "watch", video, "--model", workspace], []
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        for event in map(json.loads, process.stdout):
            memory = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            if event["type"] == "label" and memory:
                found.append((event["delay_s"], int(memory[1]) * 1024 / 1e6))
    return np.array(found)


def main(minutes: str = "60", given: str = "") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Path(given) if given else briefly_trained(Path(scratch, "study"), "default")
        found = watched(write_footage(first_video(workspace), Path(scratch, "live.mp4"), 60 * int(minutes)), workspace)
    table(f"Part of {minutes} minutes", "Delay: median", "95th percentile", "Longest", "Memory at its end")
    for name, part in [*enumerate(np.array_split(found, PARTS), start=1), ("All", found)]:
        row(
            str(name),
            *(f"{1000 * each:.0f} ms" for each in np.percentile(part[:, 0], [50, 95, 100])),
            f"{part[-1, 1]:.0f} MB",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
