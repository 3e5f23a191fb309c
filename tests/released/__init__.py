"""Files that earlier releases wrote from a simulated cohort. remake.py says how."""

import subprocess
import tarfile
from pathlib import Path

RELEASES = (1, 2)
VIDEO = "data/raw/videos/sim-01-01.mp4"


def unpack(folder, registry=True, release=1):
    """Return a release's workspace. The registry is most of the files, since each model has a copy of the code."""
    with tarfile.open(Path(__file__).parent / f"release-{release}.tar.xz") as archive:
        members = (each for each in archive if registry or "/mlruns/" not in each.name)
        archive.extractall(folder, members, filter="data")
    subprocess.run(["git", "init", "--quiet", folder / "study"], check=True)
    return folder / "study"
