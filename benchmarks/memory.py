"""Time and memory at a usual length and at ten times that, on simulated input, as a Markdown table."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import measure, table

from surgest.cohort.simulation.camera import SITES, film
from surgest.cohort.simulation.script import LABELS, SurgeonStyle, draw_timeline
from surgest.core.grid import label_indices
from surgest.core.taxonomy import Taxonomy
from surgest.encoders.encoding import Encoding
from surgest.recognition.recogniser import Training, TrainingCase
from surgest.recognition.segmenter.settings import DEFAULT_ENCODERS, SegmenterSettings
from surgest.recognition.segmenter.training import fit_segmenter

RATE_HZ = 5
ENCODE = """
import sys
from pathlib import Path
from surgest.encoders.cache import CachedEncoders
from surgest.encoders.flow import FlowEncoder
from surgest.core.timeline import WHOLE_RECORDING
from surgest.video.recording import Recording
video = Path(sys.argv[1])
CachedEncoders([FlowEncoder()], 5, video.parent).encode(Recording.open([video]), video.stem, WHOLE_RECORDING)
"""
SEGMENT = """
import sys
from pathlib import Path
from surgest.encoders.encoding import Encoding
from surgest.recognition.segmenter.model import Segmenter
from surgest.core.timeline import WHOLE_RECORDING
folder = Path(sys.argv[1])
Segmenter.load(folder).recognise([Encoding.read(path) for path in sorted(folder.glob("*.parquet"))], WHOLE_RECORDING)
"""
# These are of the default encoders of the video: flow, edges and the image model.
INPUT_WIDTHS = (256, 336, 1152)


def write_probabilities(path: Path, duration_s: float, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    timeline = draw_timeline(SurgeonStyle.draw(rng), duration_s, rng)
    samples = np.arange(round(duration_s * RATE_HZ))
    truth = label_indices(timeline, LABELS[:10], samples, RATE_HZ)
    odds = np.exp(3 * (truth[:, None] == np.arange(10)) + rng.normal(size=(len(samples), 10)))
    values = (odds / odds.sum(axis=1, keepdims=True)).round(6)
    pd.DataFrame(values, pd.Index(samples / RATE_HZ, name="time_s"), LABELS[:10]).to_csv(path)
    return values


def write_segmenter_and_encodings(folder: Path, n_samples: int) -> None:
    """Write a barely trained segmenter of the default encoders, and noise for it to read."""
    rng = np.random.default_rng(0)

    def noise(n: int) -> list[Encoding]:
        return [Encoding(np.arange(n), rng.random((n, width), np.float32).astype(np.float16)) for width in INPUT_WIDTHS]

    gestures = np.arange(200) // 10
    case = TrainingCase(noise(200), gestures % 10, gestures, "site", "surgeon", simulated=True)
    settings = SegmenterSettings(encoders=DEFAULT_ENCODERS[: len(INPUT_WIDTHS)], schedule={"epochs": 1})
    fit_segmenter(Training([case], Taxonomy.named("dissection"), RATE_HZ, seed=0), settings)[0].save(folder)
    for index, encoding in enumerate(noise(n_samples)):
        encoding.write(folder / f"{index}.parquet")


def main() -> None:
    table("Work", "Time", "Peak memory")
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
            style = SurgeonStyle.draw(rng)
            film(video, draw_timeline(style, 60 * minutes, rng), style, SITES["north"], 60 * minutes, 0)
            measure(f"Decoding and flow, {minutes} minutes", "-c", ENCODE, video)


if __name__ == "__main__":
    main()
