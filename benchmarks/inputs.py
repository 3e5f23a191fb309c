"""Time and memory of reading users' files, at the usual size and at ten times that, and of refusing too large ones."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import measure

from surgest import convert_annotation
from surgest.cohort.simulation.script import SurgeonStyle, draw_timeline
from surgest.core.limits import MAX_TEXT_BYTES

USUAL_MINUTES, USUAL_CASES = 40, 300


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
        with path.open("wb") as file:
            file.truncate(10 * MAX_TEXT_BYTES)
        start = time.perf_counter()
        done = subprocess.run([sys.executable, "-m", "surgest", "convert", path], capture_output=True, check=False)
        print(f"\nA file of ten times the limit exits with {done.returncode} in {time.perf_counter() - start:.1f} s.")


if __name__ == "__main__":
    main()
