"""Time and memory of surgest's commands on simulated input, as a Markdown table."""

import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import ruptures

from surgest.cohort.simulation.camera import SITES, film
from surgest.cohort.simulation.script import LABELS, Habits, draw_timeline
from surgest.encoders.encoding import Encoding
from surgest.grid import label_indices
from surgest.recognition.segmenter.fitting import TeachingCase, fit_segmenter
from surgest.recognition.segmenter.settings import SegmenterSettings
from surgest.taxonomy import Taxonomy

RATE_HZ = 5
ENCODE = """
import sys
from pathlib import Path
from surgest.encoders.cache import CachedEncoders
from surgest.encoders.settings import FlowSettings
from surgest.timeline import WHOLE_RECORDING
from surgest.video.recording import Recording
video = Path(sys.argv[1])
CachedEncoders([FlowSettings()], 5, video.parent).encode(Recording.open([video]), video.stem, WHOLE_RECORDING)
"""
SEGMENT = """
import sys
from pathlib import Path
from surgest.encoders.encoding import Encoding
from surgest.recognition.segmenter.model import Segmenter
from surgest.timeline import WHOLE_RECORDING
folder = Path(sys.argv[1])
Segmenter.load(folder).recognise([Encoding.read(path) for path in sorted(folder.glob("*.parquet"))], WHOLE_RECORDING)
"""
# Of the default encoders: flow, and ResNet-18's third layer on six cells.
INPUT_WIDTHS = (248, 1536)
# Linux carries a process's peak memory over to what it starts, so a small process stands in between.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure(name: str, *arguments: str | os.PathLike[str]) -> str:
    """Run Python with these arguments, print its row, and return what it printed."""
    start = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, sys.executable, *arguments], text=True)
    *lines, peak_kib = printed.splitlines()
    print(f"| {name} | {time.perf_counter() - start:.1f} s | {int(peak_kib) * 1024 / 1e6:.0f} MB |", flush=True)
    return "\n".join(lines)


def write_probabilities(path: Path, duration_s: float, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    timeline = draw_timeline(Habits.draw(rng), duration_s, rng)
    samples = np.arange(round(duration_s * RATE_HZ))
    truth = label_indices(timeline, LABELS[:10], samples, RATE_HZ)
    odds = np.exp(3 * (truth[:, None] == np.arange(10)) + rng.normal(size=(len(samples), 10)))
    values = (odds / odds.sum(axis=1, keepdims=True)).round(6)
    pd.DataFrame(values, pd.Index(samples / RATE_HZ, name="time_s"), LABELS[:10]).to_csv(path)
    return values


def write_segmenter_and_encodings(folder: Path, n_samples: int) -> None:
    """A segmenter of the default size, barely trained, and noise for it to read."""
    rng = np.random.default_rng(0)

    def noise(n: int) -> list[Encoding]:
        return [Encoding(np.arange(n), rng.random((n, width), np.float32).astype(np.float16)) for width in INPUT_WIDTHS]

    gestures = np.arange(200) // 10
    case = TeachingCase(noise(200), gestures % 10, gestures, "site", "surgeon", simulated=True)
    settings = SegmenterSettings(schedule={"epochs": 1})
    fit_segmenter([case], Taxonomy.named("dissection"), RATE_HZ, settings, 0)[0].save(folder)
    for index, encoding in enumerate(noise(n_samples)):
        encoding.write(folder / f"{index}.parquet")


def agreement_with_pelt(folder: Path) -> str:
    shared = expected = extra = 0
    for seed in range(5):
        values = write_probabilities(folder / "p.csv", 720, seed)
        printed = subprocess.check_output([sys.executable, "-m", "surgest", "segment", folder / "p.csv"], text=True)
        found = set(np.rint(pd.read_csv(io.StringIO(printed))["end_s"] * RATE_HZ)[:-1])
        reference = set(ruptures.Pelt("rbf", jump=1).fit(values).predict(0.5)[:-1])
        shared, expected, extra = (
            shared + len(found & reference),
            expected + len(reference),
            extra + len(found - reference),
        )
    return f"`segment` finds {shared} of the {expected} cuts of ruptures.Pelt(jump=1), and {extra} others."


def main() -> None:
    print("| Work | Time | Peak memory |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for minutes in (24, 240):
            write_probabilities(folder / "p.csv", 60 * minutes, 0)
            timeline = measure(f"`segment`, {minutes} minutes", "-m", "surgest", "segment", folder / "p.csv")
            (folder / "t.csv").write_text(timeline)
            measure(f"`features`, {minutes} minutes", "-m", "surgest", "features", folder / "t.csv")
            write_segmenter_and_encodings(folder / "segmenter", 60 * minutes * RATE_HZ)
            measure(f"Segmenter, from vectors to timeline, {minutes} minutes", "-c", SEGMENT, folder / "segmenter")
        for minutes in (3, 30):
            rng, video = np.random.default_rng(0), folder / f"{minutes}.mp4"
            habits = Habits.draw(rng)
            film(video, draw_timeline(habits, 60 * minutes, rng), habits, SITES["north"], 60 * minutes, 0)
            measure(f"Decoding and flow, {minutes} minutes", "-c", ENCODE, video)
        print(f"\n{agreement_with_pelt(folder)}")


if __name__ == "__main__":
    main()
