"""Remake an archive with the released code: `python tests/released/remake.py 1` or `2`, in a clone with its history.

An archive holds `study`, a workspace of a small simulated cohort after a search and a promotion; its bundles; and under
`expected`, what the released code gave with them. The first takes about seven minutes of one core, the second four.
"""

import getpass
import io
import os
import re
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import av

HERE = Path(__file__).resolve().parent
VIDEO = "data/raw/videos/sim-01-01.mp4"
# DVC and `dvc repro` make these again, and the pages are large.
LEFT_OUT = (
    *("*/.git", "*/.dvc/cache", "*/.dvc/tmp", "*/.surgest/installed", "*/.surgest/artifacts", "*/.surgest/cache/ray"),
    *("*/.surgest/cache/tune", "study/reports/*.html", "expected/*/*/index.html", "study/reports/*/*.png"),
    *("study/reports/*/*.svg", "study/reports/*/*.pdf", "study/reports/*/*.csv", "study/reports/*/*.tiff"),
    *("*/__pycache__", "*/.surgest/cache/recorded", "study/data/registry/mlruns"),
)
FLOW = {"kind": "flow", "width": 48, "height": 36, "grids": [[1, 2], [3, 4]]}
# Some settings are poor on purpose, so that each search finds better ones.
PARAMS = {
    "recogniser": "frame_model",
    "split.folds": 2,
    "split.style_folds": 2,
    "encode.encoders": [FLOW],
    "segmenter.encoders": [FLOW],
    "segmenter.network": {"width": 8, "blocks": 2},
    "segmenter.schedule": {"epochs": 6, "learning_rate": 0.02},
    "segmenter.augmentation": {"ghost": 0.2},
    "segmenter.decoding": {"method": "habits", "looks": 0.1},
    "frame_model.width": 8,
    "frame_model.windows_per_epoch": 256,
    "frame_model.schedule": {"epochs": 3, "learning_rate": 0.002},
    "style.width": 8,
    "style.steps": 4,
    "style.schedule": {"epochs": 2, "learning_rate": 0.0005},
    "outcome_model.models": ["linear", "boosting"],
    "outcome_model.folds": 2,
    "outcome_model.inner_folds": 2,
    "outcome_model.boosting": {"trees": 5, "min_cases_in_leaf": 2},
    "tune.trials": 2,
    "tune.at_once": 1,
    "tune.spaces": {
        "frame_model": {"schedule.learning_rate": [0.02]},
        "segmenter": {"decoding.looks": [12], "decoding.method": ["habits"], "augmentation.ghost": [0.1]},
        "style": {"schedule.learning_rate": [0.02]},
        "outcome_model": {"linear.penalties": [[50, 500]]},
    },
}
# The second release adds sensors, edges, distillation, MS-TCN, covariates as inputs and times to an event.
SECOND_PARAMS = PARAMS | {
    "recogniser": "segmenter",
    "outcomes.function_score": {"kind": "time_to_event"},
    "segmenter.profile": "video_and_sensors",
    "segmenter.encoders": [FLOW, {"kind": "edges", "width": 48, "height": 36, "grid": [2, 2]}, {"kind": "sensors"}],
    "segmenter.schedule": {"epochs": 2, "warmup_epochs": 0, "learning_rate": 0.03},
    "segmenter.edge_network": {"blocks": 1},
    "segmenter.sensor_network": {"blocks": 1, "recurrent": False},
    "segmenter.distillation": {},
    "ms_tcn": {"encoders": [FLOW], "stages": 1, "layers": 2, "width": 8, "schedule": {"epochs": 1}},
    "outcome_model.repeats": 2,
    "outcome_model.use_covariates": True,
    "outcome_model.imputations": 2,
    "outcome_model.feature_families": ["frequency", "duration"],
}
# What the released search would store if its second trial won. A real one needs Ray, and takes minutes.
SEARCH = """
import pandas as pd
from surgest.training.search_record import Search, Trial
from surgest.workspace.paths import Workspace
workspace = Workspace(".")
cases = tuple(pd.read_csv("data/raw/cases.csv")["case_id"])
for model, space in workspace.params.tune.spaces.items():
    changes = {key: choices[0] for key, choices in space.items()}
    trials = [Trial(changes={}, figures=[{"score": 0}]), Trial(changes=changes, figures=[{"score": 1}])]
    search = Search(basis=model, start=workspace.params.hash_of(model), cases=cases, folds=1, trials=trials)
    search.write(workspace.search(model))
"""
SET_PARAMS = """
from pathlib import Path
from surgest.params import set_params
set_params(Path("params.yaml"), {!r})
"""
EVERY_KEY = """
from surgest.params import Params
print(Params.parse({"taxonomy": "dissection"}, "defaults").model_dump_json())
"""
# As the review page saves it.
CORRECT = """
from dataclasses import replace
from pathlib import Path
from surgest.review.folder import ReviewedFolder
from surgest.review.saving import Edit, basis_of, save_edit
case = ReviewedFolder(Path()).cases["sim-02-01"]
first, *others = case.annotated
gestures = [replace(first, label="c" if first.label == "p" else "p"), *others]
save_edit(case, Edit(revision=0, basis=basis_of(case), gestures=gestures))
"""


def make_first(folder: Path, run: Callable[..., bytes]) -> None:
    simulate(folder, run)
    run(sys.executable, "-c", SET_PARAMS.format(PARAMS))
    run("dvc", "repro", "live_ranges")
    run("surgest", "export", "--model", ".", "--out", folder / "frame_model.zip")

    run(sys.executable, "-c", CORRECT)
    run(sys.executable, "-c", SET_PARAMS.format({"recogniser": "segmenter"}))
    run("make", "tune")
    hand_on(folder, run, EVERY_KEY)


def make_second(folder: Path, run: Callable[..., bytes]) -> None:
    set_params, every_key = (each.replace(".params ", ".workspace.params ") for each in (SET_PARAMS, EVERY_KEY))
    simulate(folder, run, "--sensors")
    run(sys.executable, "-c", set_params.format(SECOND_PARAMS) + SEARCH)
    run(sys.executable, "-c", CORRECT.replace('["sim-02-01"]', '["sim-02-01"].load()'))
    run("make", "run")
    hand_on(folder, run, every_key)


def simulate(folder: Path, run: Callable[..., bytes], *flags: str) -> None:
    run("surgest", "simulate", "--into", ".", "--surgeons=4", "--cases-per-surgeon=4", "--duration-s=14", *flags)
    for video in folder.glob("study/data/raw/videos/*"):
        shrink(video)


def hand_on(folder: Path, run: Callable[..., bytes], every_key: str) -> None:
    """Promote and export the models, and write down what the released code gives with them."""
    expected, surgest = folder / "expected", partial(run, "surgest")
    surgest("promote", "--force", "A small cohort")
    surgest("export", "--model", ".", "--out", folder / "segmenter.zip")
    surgest("style", "export", "--out", folder / "style")
    for bundle in folder.glob("*.zip"):
        surgest("analyze", VIDEO, "--model", bundle, "--out", expected / bundle.stem)
        (expected / bundle.stem / "watch.jsonl").write_bytes(surgest("watch", VIDEO, "--no-wait", "--model", bundle))
    (expected / "forecast.csv").write_bytes(surgest("style", "forecast", "--start=p,c", "--model", folder / "style"))
    (expected / "served.json").write_bytes(run(sys.executable, HERE / "served.py"))
    (expected / "every_key.yaml").write_bytes(run(sys.executable, "-c", every_key))
    (expected / "interface.json").write_bytes(run(sys.executable, HERE / "interface.py"))


def run_with(code: Path, study: Path, *command: object) -> bytes:
    """Run a command in the study with the released code, and return its output."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(code / "src"), "LOGNAME": "researcher"}
    environment |= {"DVC_NO_ANALYTICS": "1", "MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
    return subprocess.run([*map(str, command)], cwd=study, env=environment, stdout=subprocess.PIPE, check=True).stdout


def shrink(path: Path) -> None:
    with av.open(io.BytesIO(path.read_bytes())) as source, av.open(str(path), "w") as small:
        stream = small.add_stream("libx264", source.streams.video[0].average_rate, {"crf": "33"}, width=96, height=72)
        for frame in source.decode(video=0):
            small.mux(stream.encode(av.VideoFrame.from_ndarray(frame.to_ndarray(width=96, height=72, format="rgb24"))))
        small.mux(stream.encode())


def without_local_paths(folder: Path) -> None:
    """The study then looks like one that was moved here from another machine."""
    moves = {str(folder): "/home/researcher", str(folder.parent): "/opt", sys.prefix: "/opt/venv"}

    def moved(text: str) -> str:
        for old, new in moves.items():
            text = text.replace(old, new)
        # MLflow notes the temporary folder that it copied a model's script from.
        return re.sub(r"(?<=model_code_path: )\S+/", "", text)

    for path in (*folder.glob("study/**/MLmodel"), *folder.glob("expected/**/outcome.json")):
        path.write_text(moved(path.read_text()))
    for database in folder.glob("study/**/mlflow.db"):
        with closing(sqlite3.connect(database)) as connection:
            script = moved("\n".join(connection.iterdump()))
        database.unlink()
        with closing(sqlite3.connect(database)) as connection:
            connection.executescript(script)


def pack(folder: Path, archive: Path) -> None:
    local = [
        f"{tempfile.gettempdir()}/tmp",
        str(folder.parent),
        sys.prefix,
        f"{Path.home()}/",
        f'"{getpass.getuser()}"',
    ]

    def checked(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if any(map(Path(member.name).match, LEFT_OUT)):
            return None
        content = (folder / member.name).read_bytes() if member.isfile() else member.linkname.encode()
        if found := [each for each in local if each.encode() in content]:
            raise SystemExit(f"{member.name} holds {found[0]}")
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(archive, "w:xz", preset=9) as packed:
        for path in sorted(folder.iterdir()):
            packed.add(path, path.name, filter=checked)


if __name__ == "__main__":
    commit, make = {"1": ("9cc2c54", make_first), "2": ("8e961f4", make_second)}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as scratch:
        code, folder = Path(scratch).resolve() / "code", Path(scratch).resolve() / "files"
        source = subprocess.run(["git", "archive", commit], cwd=HERE.parents[1], stdout=subprocess.PIPE, check=True)
        with tarfile.open(fileobj=io.BytesIO(source.stdout)) as archive:
            archive.extractall(code, filter="data")
        for name in ("study", "expected"):
            (folder / name).mkdir(parents=True)
        make(folder, partial(run_with, code, folder / "study"))
        without_local_paths(folder)
        pack(folder, HERE / f"release-{sys.argv[1]}.tar.xz")
