"""How much of a video keeps its label when it is recoded. Run as `python benchmarks/recoding.py WORKSPACE N`.

Takes the first test video of each of N folds, and the segmenter that never saw it.
"""

import sys
import tempfile
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pandas as pd

from surgest.cohort.recordings import recording_of
from surgest.core.grid import label_indices
from surgest.core.timeline import WHOLE_RECORDING
from surgest.encoders.cache import CachedEncoders
from surgest.recognition.segmenter.model import Segmenter
from surgest.video.recording import Recording
from surgest.workspace.paths import Workspace

TICKS_A_SECOND = 300
# Ticks between pictures, chosen at random for each; and the change of size.
VERSIONS = {
    "25 fps": ([12], 1),
    "60 fps": ([5], 1),
    "variable rate": ([8, 10, 15, 20], 1),
    "1.5 times the size": ([10], 1.5),
}


def recode(recording: Recording, path: Path, steps: list[int], scale: float) -> None:
    rng, info = np.random.default_rng(0), recording.parts[0].info
    next_tick = 0
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", round(TICKS_A_SECOND / np.mean(steps)), {"preset": "ultrafast"})
        encoder = stream.codec_context
        encoder.width, encoder.height = (2 * round(scale * side / 2) for side in (info.width, info.height))
        stream.time_base = stream.codec_context.time_base = Fraction(1, TICKS_A_SECOND)
        for tick, frame in recording.sample(TICKS_A_SECOND):
            if tick == next_tick:
                picture = av.VideoFrame.from_ndarray(frame.to_ndarray(format="yuv420p"), format="yuv420p")
                picture.pts, picture.time_base = tick, Fraction(1, TICKS_A_SECOND)
                container.mux(stream.encode(picture))
                next_tick += int(rng.choice(steps))
        container.mux(stream.encode())


def agreements(workspace: Workspace, n_folds: int, scratch: Path) -> Iterator[dict[str, object]]:
    videos = pd.read_parquet(workspace.videos).set_index("case_id")
    for case in (
        pd.read_parquet(workspace.splits).query("role == 'test'").drop_duplicates("fold")[:n_folds].itertuples()
    ):
        model = Segmenter.load(workspace.fold_models("segmenter") / str(case.fold))
        config, original = model.config, recording_of(videos.loc[case.case_id, "parts"], workspace.raw)
        encoders = CachedEncoders(config.settings.encoders, config.rate_hz, scratch / str(case.fold))
        samples = np.arange(int(original.duration_s * config.rate_hz))
        labels = {}
        for name in ("original", *VERSIONS):
            if name in VERSIONS:
                recode(original, scratch / "recoded.mp4", *VERSIONS[name])
            recording = Recording.open([scratch / "recoded.mp4"]) if name in VERSIONS else original
            found = encoders.encode(recording, name, WHOLE_RECORDING)
            encodings = [found[encoder] for encoder in config.settings.encoders]
            _, timeline = model.recognise(encodings, WHOLE_RECORDING)
            labels[name] = label_indices(timeline, config.taxonomy.gestures, samples, config.rate_hz)
            same = 100 * np.mean(labels[name] == labels["original"])
            yield {"version": name, "same": same, "unfamiliar": model.is_out_of_distribution(encodings)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        table = pd.DataFrame(agreements(Workspace(sys.argv[1]), int(sys.argv[2]), Path(folder))).groupby(
            "version", sort=False
        )
    print(table.agg(mean=("same", "mean"), least=("same", "min"), flagged=("unfamiliar", "sum")).round(1))
