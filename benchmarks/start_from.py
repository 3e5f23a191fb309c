"""Whether a bundle with three annotated cases of a new site beats the bundle alone, and those cases alone.

Run as `python benchmarks/start_from.py HOME NEW`, with two workspaces in which `dvc repro labels encode` has run. The
bundle learns from half of the surgeons at HOME. Three of the others each give one case at NEW, and the tests are of all
the surgeons who gave none. Then the halves change places.

`python benchmarks/start_from.py FOLDER` first simulates both, with NEW filmed by a turned and closer camera.
"""

import subprocess
import sys
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd

from surgest import simulate_cohort
from surgest.core.timeline import WHOLE_RECORDING
from surgest.experiments.kinds.recogniser import RecogniserKind
from surgest.recognition.evaluation import Prediction
from surgest.recognition.recogniser import Recogniser, Training
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.labels import training_table

NEW_CASES, DRAWS = 3, 2
TURN_DEG, ZOOM = 35, 1.2


def turn(path: Path) -> None:
    with av.open(str(path)) as source:
        frames = [(frame.time, frame.to_ndarray(format="rgb24")) for frame in source.decode(video=0)]
    times_s, (height, width, _) = np.array([time_s for time_s, _ in frames]), frames[0][1].shape
    warp = cv2.getRotationMatrix2D((width / 2, height / 2), TURN_DEG, ZOOM)
    with av.open(str(path), "w") as copy:
        stream = copy.add_stream("libx264", 5, {"preset": "ultrafast"}, width=width, height=height)
        for index in np.searchsorted(times_s, np.arange(0, times_s[-1] + 0.2, 0.2), "right") - 1:
            picture = cv2.warpAffine(frames[index][1], warp, (width, height), borderMode=cv2.BORDER_REPLICATE)
            copy.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        copy.mux(stream.encode())


def simulated(folder: Path) -> list[Path]:
    for seed, name in enumerate(("home", "new")):
        simulate_cohort(folder / name, cases_per_surgeon=3, seed=seed)
        for video in (folder / name).glob("data/raw/videos/*") if name == "new" else ():
            turn(video)
        subprocess.run(["dvc", "repro", "--quiet", "labels", "encode"], cwd=folder / name, check=True)
    return [folder / "home", folder / "new"]


def fitted(kind: RecogniserKind, cases: pd.DataFrame, start: Recogniser | None = None) -> Recogniser:
    params = kind.workspace.params
    return kind.method.fit(Training(list(kind.data.labelled(cases)), params.taxonomy, params.rate_hz, 0, start=start))[
        0
    ]


def scores(kind: RecogniserKind, model: Recogniser, cases: pd.DataFrame) -> pd.Series:
    found = (
        Prediction(
            kind.data.truth[each], *model.recognise(kind.data.encodings(each, model.config.inputs), WHOLE_RECORDING)
        )
        for each in cases.index
    )
    return pd.DataFrame(each.scores() for each in found)[["accuracy", "edit", "f1_50"]].mean()


if __name__ == "__main__":
    folders = [Path(each) for each in sys.argv[1:]]
    home, new = (
        RecogniserKind(Workspace(each), "segmenter") for each in (folders if folders[1:] else simulated(*folders))
    )
    at_home, at_new = training_table(home.workspace), training_table(new.workspace)
    rows, rng = {}, np.random.default_rng(0)
    for half, surgeons in enumerate(np.array_split(np.unique(at_home["cluster"]), 2)):
        bundle, others = (
            fitted(home, at_home[at_home["cluster"].isin(surgeons)]),
            at_new[~at_new["cluster"].isin(surgeons)],
        )
        for draw in range(DRAWS):
            givers = others["cluster"].isin(rng.choice(np.unique(others["cluster"]), NEW_CASES, replace=False))
            few = others[givers].groupby("cluster").sample(random_state=rng)
            models = {"Bundle alone": bundle, "Three cases alone": fitted(new, few), "Both": fitted(new, few, bundle)}
            rows |= {(name, half, draw): scores(new, model, others[~givers]) for name, model in models.items()}
    table = pd.DataFrame(rows).T
    print(table["accuracy"].unstack([1, 2]).round(1), table.groupby(level=0).mean().round(1), sep="\n")
