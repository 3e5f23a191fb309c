"""JIGSAWS's kinematics, from the publisher's files or from tables that are ready, as sensor tables."""

import io
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from surgest.core.errors import InputError
from surgest.storage.text import read_text

RATE_HZ = 30
ROTATION = [f"r{row}{column}" for row in "123" for column in "123"]
ARM = [*"xyz", *ROTATION, "vx", "vy", "vz", "wx", "wy", "wz", "gripper"]
# The publisher's first 38 columns are the surgeon's controls, which the arms at the patient follow.
CHANNELS = [f"{side}_{name}" for side in ("left", "right") for name in ARM]


def write_kinematics(raw: Path, folders: Sequence[Path], trials: Collection[str]) -> dict[str, str]:
    """Returns each trial's cell of the case table. The publisher's file is taken where there are both."""
    sources = {
        path.name.partition(".")[0]: path
        for pattern in ("kinematics*/*.csv*", "kinematics/AllGestures/*.txt")
        for folder in folders
        for path in folder.glob(pattern)
    }
    if not (sources := {trial: sources[trial] for trial in trials if trial in sources}):
        raise InputError(f"{folders[0]}: holds no kinematics, such as kinematics/AllGestures/Suturing_B001.txt")
    (raw / "sensors").mkdir()
    cells = {
        trial: f"sensors/{path.with_suffix('.csv').name if path.suffix == '.txt' else path.name}"
        for trial, path in sources.items()
    }
    for trial, path in sources.items():
        if path.suffix == ".txt":
            _published(path).to_csv(raw / cells[trial], float_format="%.6f")
        else:
            shutil.copyfile(path, raw / cells[trial])
    return cells


def _published(path: Path) -> pd.DataFrame:
    rows = []
    for row, line in enumerate(io.StringIO(read_text(path).rstrip()), start=1):
        try:
            rows.append(np.array(line.split(), float).reshape(2, len(CHANNELS))[1])
        except ValueError as error:
            raise InputError(f"{path}, row {row}: expected {2 * len(CHANNELS)} numbers") from error
    return pd.DataFrame(rows, pd.Index(np.arange(len(rows)) / RATE_HZ, name="time_s"), CHANNELS)
