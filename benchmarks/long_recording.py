"""Seeking in three hours of video, and `analyze` on a whole 1080p operation.

Run as `long_recording.py WORKSPACE [HOURS]`, with a workspace that has a phase model, such as the one that
`whole_operations.py` keeps. The footage is one short clip over and over, so its decoding is timed on five minutes.
"""

import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from footage import write_footage
from measuring import row, run_python, table
from speed import DECODE

from surgest.core.timeline import Span
from surgest.video.recording import Recording

WINDOW_S, TIMED_S = 40, 300


def window_seconds(recording: Recording, start_s: float) -> float:
    began = time.process_time()
    for _ in recording.sample(5, (Span(start_s, start_s + WINDOW_S),)):
        pass
    return time.process_time() - began


def main(workspace: str, hours: str = "3") -> None:
    source = Path(workspace, "data/raw", pd.read_csv(Path(workspace, "data/raw/cases.csv"))["video"][0])
    length_s = round(3600 * float(hours))
    table("Work", "Measured", "Beside", "Ratio")
    with tempfile.TemporaryDirectory() as scratch:
        for suffix in (".avi", ".mp4"):
            recording = Recording.open([video := write_footage(source, Path(scratch, f"long{suffix}"), length_s)])
            early_s, late_s = (min(window_seconds(recording, at_s) for _ in range(2)) for at_s in (0, length_s - 55))
            row(
                f"{WINDOW_S} s at the end, {suffix}",
                f"{late_s:.2f} s",
                f"the first: {early_s:.2f} s",
                f"{late_s / early_s:.2f}",
            )
        short = write_footage(source, Path(scratch, "short.mp4"), TIMED_S)
        decoding_s = run_python("-c", DECODE, short).seconds * length_s / TIMED_S
        # Such footage has no step to find, so its times are given. The phases are still recognised throughout.
        window = ["--window", f"{length_s // 2}-{length_s // 2 + 600}", "--out-of-body", "none"]
        run = run_python(
            "-m", "surgest", "analyze", video, "--model", workspace, "--out", Path(scratch, "out"), *window
        )
        measured = f"{run.seconds:.0f} s, {run.peak_mb:.0f} MB"
        row(
            f"`analyze`, {hours} hours of 1080p",
            measured,
            f"decoding: {decoding_s:.0f} s",
            f"{run.seconds / decoding_s:.2f}",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
