"""What low precision costs the image encoders in accuracy. Run as `python benchmarks/precision.py WORKSPACE`.

Each annotated video is labelled by the segmenter that never saw it, from its stored vectors and from float32 ones.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from surgest.annotations.window import parse_window
from surgest.cohort.recordings import recording_of
from surgest.cohort.splits import splits_from_table
from surgest.encoders.cache import CachedEncoders
from surgest.experiments.segmenter_data import predict_cases, training_cases
from surgest.recognition.segmenter.model import Segmenter
from surgest.workspace.paths import Workspace


def compared(workspace: Workspace, scratch: Path) -> Iterator[dict[str, float]]:
    videos, params = pd.read_parquet(workspace.videos).set_index("case_id"), workspace.params
    exact = [
        each if each.kind == "flow" else each.model_copy(update={"half_precision": False, "int8": False})
        for each in params.segmenter.inputs
    ]
    encoders = CachedEncoders(exact, params.rate_hz, scratch)

    def in_float32(case_id: str) -> list:
        video = videos.loc[case_id]
        found = encoders.encode(
            recording_of(video.parts, workspace.raw), video.content_hash, parse_window(video.window)
        )
        return [found[each] for each in exact]

    for split in splits_from_table(pd.read_parquet(workspace.splits)):
        model = Segmenter.load(workspace.fold_segmenters / str(split.number))
        both = (predict_cases(model, training_cases(workspace, split.test, how)).values() for how in (None, in_float32))
        for stored, float32 in zip(*both, strict=True):
            yield {
                "accuracy as stored": stored.scores()["accuracy"],
                "accuracy in float32": float32.scores()["accuracy"],
                "largest change of a probability": np.abs(
                    stored.probabilities.values - float32.probabilities.values
                ).max(),
            }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(pd.DataFrame(compared(Workspace(sys.argv[1]), Path(folder))).agg(["mean", "max"]).round(3).to_string())
