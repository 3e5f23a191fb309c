"""Peak memory for a video of a usual length and of ten times that, on simulated input."""

import tempfile
from pathlib import Path

import numpy as np
from measuring import run_python, write_costs

from surgest.cohort.simulation.camera import SITES, film
from surgest.cohort.simulation.script import SurgeonStyle, draw_timeline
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
INPUT_WIDTHS = (776, 1344, 1152)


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


def recognising_mb(folder: Path, minutes: int) -> float:
    write_segmenter_and_encodings(folder / "segmenter", 60 * minutes * RATE_HZ)
    return run_python("-c", SEGMENT, folder / "segmenter").peak_mb


def decoding_mb(folder: Path, minutes: int) -> float:
    rng, video = np.random.default_rng(0), folder / f"{minutes}.mp4"
    style = SurgeonStyle.draw(rng)
    film(video, draw_timeline(style, 60 * minutes, rng), style, SITES["north"], 60 * minutes, 0)
    return run_python("-c", ENCODE, video).peak_mb


if __name__ == "__main__":
    costs = {}
    with tempfile.TemporaryDirectory() as scratch:
        for work, peak_mb, minutes in (("Decoding", decoding_mb, 3), ("Recognising", recognising_mb, 24)):
            usual, long = (peak_mb(Path(scratch), each) for each in (minutes, 10 * minutes))
            costs[f"{work} {minutes} and {10 * minutes} minutes"] = f"{usual:,.0f} and {long:,.0f} MB"
    write_costs(costs)
