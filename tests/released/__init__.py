"""Files that the first release wrote from a simulated cohort. remake.py says how."""

import subprocess
import tarfile
from pathlib import Path

ARCHIVE = Path(__file__).parent / "release-1.tar.xz"
VIDEO = "data/raw/videos/sim-01-01.mp4"


def unpack(folder, registry=True):
    """Returns the workspace. The registry is most of the files, since each model has a copy of the released code."""
    with tarfile.open(ARCHIVE) as archive:
        members = (each for each in archive if registry or "/mlruns/" not in each.name)
        archive.extractall(folder, members, filter="data")
    subprocess.run(["git", "init", "--quiet", folder / "study"], check=True)
    return folder / "study"
