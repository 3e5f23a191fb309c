"""Time and memory of reading users' files, at the usual size and at ten times that, and of refusing too large ones."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import measure, run_python

from surgest import convert_annotation, init_workspace
from surgest.cohort.simulation.script import SurgeonStyle, draw_timeline
from surgest.core.limits import MAX_TEXT_BYTES
from surgest.workspace.paths import Workspace

USUAL_MINUTES, USUAL_CASES = 40, 300
FEATURES = """
import os, sys
from surgest.cli.main import main
sys.stdout = open(os.devnull, "w")
sys.exit(main(["features", sys.argv[1]]))
"""


def gestures(minutes: float, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    return pd.DataFrame(draw_timeline(SurgeonStyle.draw(rng), 60 * minutes, rng)).drop(columns="confidence")


def exported(to: str) -> Callable[[Path, int], None]:
    def write(path: Path, times: int) -> None:
        gestures(times * USUAL_MINUTES).assign(confidence=0.9).to_csv(path, index=False)
        path.write_text(convert_annotation(path, to, to_fps=25))

    return write


def workbook(path: Path, times: int) -> None:
    with path.open("wb") as file:
        gestures(times * USUAL_MINUTES).to_excel(file, index=False)


def cholec80(path: Path, times: int) -> None:
    frames = np.arange(times * USUAL_MINUTES * 60 * 25)
    pd.DataFrame({"Frame": frames, "Phase": [f"phase{7 * n // len(frames)}" for n in frames]}).to_csv(
        path, sep="\t", index=False
    )


def whole_cohort(path: Path, times: int) -> None:
    one = gestures(10)
    pd.concat(one.assign(case_id=f"case {n}") for n in range(times * USUAL_CASES)).to_csv(path, index=False)


def many_labels(path: Path) -> None:
    rows = pd.MultiIndex.from_product([range(1400), range(300)], names=["case_id", "start_s"]).to_frame(index=False)
    labels = np.random.default_rng(0).choice([f"g{number}" for number in range(50)], len(rows))
    rows.assign(end_s=rows["start_s"] + 1, label=labels).to_csv(path, index=False)


def checking_seconds(root: Path) -> float:
    workspace = Workspace(init_workspace(root))
    for case in range(1000):
        gestures(3, case)[:25].round(2).to_csv(workspace.raw / f"{case}.csv", index=False)
    cases = pd.DataFrame({"case_id": range(1000), "site": "one", "surgeon": np.arange(1000) % 30})
    cases.assign(annotation=[f"{case}.csv" for case in range(1000)]).to_csv(workspace.raw / "cases.csv", index=False)
    return run_python("-m", "dvc", "repro", "--quiet", "cohort", cwd=root).seconds


WRITERS = {
    "xlsx": workbook,
    "ELAN": exported("elan"),
    "BORIS project": exported("boris"),
    "Label Studio": exported("label-studio"),
    "Cholec80, a row for each frame": cholec80,
    f"One CSV for {USUAL_CASES} cases of 10 minutes": whole_cohort,
}


def main() -> None:
    print("| `surgest convert` | Time | Peak memory |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "file"
        for name, write in WRITERS.items():
            for times in (1, 10):
                write(path, times)
                measure(f"{name}, {times} times the usual", "-m", "surgest", "convert", path, "--fps", "25")
        many_labels(path)
        measure("`features`, 1,400 cases of 300 gestures with 50 labels", "-c", FEATURES, path)
        print(f"Checking 1,000 annotations of 25 rows takes {checking_seconds(Path(scratch, 'cohort')):.1f} s.")
        with path.open("wb") as file:
            file.truncate(10 * MAX_TEXT_BYTES)
        start = time.perf_counter()
        done = subprocess.run([sys.executable, "-m", "surgest", "convert", path], capture_output=True, check=False)
        print(f"\nA file of ten times the limit exits with {done.returncode} in {time.perf_counter() - start:.1f} s.")


if __name__ == "__main__":
    main()
