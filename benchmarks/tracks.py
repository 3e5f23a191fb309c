"""Learned tracks on real data, with a new workspace's defaults and each patient or surgeon left out.

python benchmarks/tracks.py cholect50 FOLDER W, where FOLDER has VID.mp4, VID-instruments.csv and VID-actions.csv
python benchmarks/tracks.py errors JIGSAWS W, where JIGSAWS also has suturing_errors.csv
"""

import sys
from pathlib import Path

import pandas as pd
from measuring import row, run_python, table

from surgest import import_cohort, init_workspace
from surgest.storage.files import read_json
from surgest.workspace.params import set_params
from surgest.workspace.paths import Workspace

INSTRUMENTS = ["hook", "bipolar", "clipper", "scissors", "irrigator"]
ACTIONS = ["dissect", "coagulate", "clip", "cut", "aspirate"]
JIGSAWS_FPS = 30


def cholect50(source: Path, root: Path) -> dict[str, list[str]]:
    """Make the workspace, and return the labels that each row of the result is the mean of."""
    workspace = Workspace(init_workspace(root))
    cases = [
        {"case_id": video.stem, "site": "Strasbourg", "surgeon": "", "video": video}
        | {"tracks": "|".join(str(source / f"{video.stem}-{kind}.csv") for kind in ("instruments", "actions"))}
        for video in sorted(source.glob("*.mp4"))
    ]
    pd.DataFrame(cases).to_csv(workspace.raw / "cases.csv", index=False)
    set_params(workspace.params_file, {"tracks.learn": INSTRUMENTS + ACTIONS, "split.folds": "each"})
    return {"Instruments": INSTRUMENTS, "Actions": ACTIONS}


def errors(source: Path, root: Path) -> dict[str, list[str]]:
    """Do the same for Suturing, whose annotations get a column `error`. It is empty where a gesture was not rated."""
    workspace = Workspace(import_cohort("jigsaws", source, root, task="Suturing", in_place=True))
    for trial, rated in pd.read_csv(source / "suturing_errors.csv").groupby("trial"):
        gestures = pd.read_csv(path := workspace.raw / f"annotations/{trial}.csv")
        firsts = (gestures["start_s"] * JIGSAWS_FPS).round().astype(int) + 1
        gestures.assign(error=firsts.map(rated.set_index("first")["error"]).astype("Int64")).to_csv(path, index=False)
    off = {f"{name}.train": False for name in ("frame_model", "live", "style", "outcome_model")}
    set_params(workspace.params_file, {"tracks.learn": ["error"]} | off)
    return {"Errors": ["error"]}


def main(name: str, source: str, root: Path) -> None:
    rows = {"cholect50": cholect50, "errors": errors}[name](Path(source).resolve(), root)
    run_python("-m", "surgest", "run", cwd=root)
    scores = pd.DataFrame(read_json(Workspace(root).metrics("tracks"))).T
    measures = scores.reindex(columns=["auc", "average_precision", "share", "gesture_auc"]).astype(float)
    table("", "AUC", "Average precision", "Share of the time", "AUC from the predicted gesture alone")
    for title, labels in rows.items():
        row(title, *(f"{value:.3f}" for value in measures.loc[labels].mean()))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
