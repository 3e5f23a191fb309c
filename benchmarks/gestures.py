"""The default segmenter on JIGSAWS' tasks and inputs, with each surgeon left out. Run as `gestures.py JIGSAWS MOVED W`.

MOVED has the same layout, and holds the trials as a hand-held scope would have filmed them. A row that W has scored
is not run again.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from measuring import run_python, write_table

from surgest import import_cohort
from surgest.recognition.results import RecognitionScores
from surgest.storage.files import read_json
from surgest.workspace.params import set_params
from surgest.workspace.paths import Workspace

SEGMENTER_ALONE = {f"{name}.train": False for name in ("frame_model", "live", "style", "outcome_model")}


def scores(source: str, task: str, inputs: str, seeds: int, root: Path) -> list[str]:
    """Return the accuracy, Edit and F1@50, as means of so many seeds."""
    workspace, found = Workspace(root), []
    for seed in range(seeds):
        if not (kept := root.with_name(f"{root.name}-{seed}.json")).exists():
            if not root.exists():
                import_cohort("jigsaws", source, root, task=task, inputs=inputs, in_place=True)
            set_params(workspace.params_file, SEGMENTER_ALONE | {"seed": seed})
            run_python("-m", "dvc", "repro", "score", cwd=root)
            shutil.copyfile(workspace.metrics("recognition"), kept)
        stored = RecognitionScores.model_validate(read_json(kept)["segmenter"])
        found.append([stored.accuracy.value, stored.edit.value, stored.f1_50.value])
    return [f"{each:.1f}" for each in np.mean(found, axis=0)]


def main(fixed: str, moved: str, folder: str) -> None:
    rows = {
        "Suturing": (fixed, "Suturing", "video", 2),
        "Knot Tying": (fixed, "Knot_Tying", "video", 2),
        "Knot Tying, with a simulated moving scope": (moved, "Knot_Tying", "video", 1),
        "Suturing, from kinematics": (fixed, "Suturing", "kinematics", 1),
    }
    cells = [
        [title, str(row[-1]), *scores(*row, Path(folder) / str(place))]
        for place, (title, row) in enumerate(rows.items())
    ]
    write_table("tasks", ["Data", "Seeds", "Accuracy", "Edit", "F1@50"], cells, "JIGSAWS MOVED W")


if __name__ == "__main__":
    main(*sys.argv[1:])
