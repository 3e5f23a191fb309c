"""What low precision costs the image encoders in accuracy. Run as `python benchmarks/precision.py WORKSPACE`.

Each annotated video is labelled by the segmenter that never saw it, from its stored vectors and from float32 ones.
"""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd

from surgest.experiments.kinds.recogniser import RecogniserKind
from surgest.experiments.recogniser_data import CachedData
from surgest.workspace.paths import Workspace


def compared(workspace: Workspace) -> Iterator[dict[str, float]]:
    kind = RecogniserKind(workspace, "segmenter")
    exact = tuple(
        each if each.kind == "flow" else each.model_copy(update={"half_precision": False, "int8": False})
        for each in kind.method.inputs
    )
    in_float32 = RecogniserKind.of(CachedData(workspace, kind.changed({"encoders": exact}).method))
    for split in kind.data.splits:
        model = kind.method.load(workspace.fold_models(kind.name) / str(split.number))
        both = (each.predict(model, split).values() for each in (kind, in_float32))
        for stored, float32 in zip(*both, strict=True):
            yield {
                "accuracy as stored": stored.scores()["accuracy"],
                "accuracy in float32": float32.scores()["accuracy"],
                "largest change of a probability": np.abs(
                    stored.probabilities.values - float32.probabilities.values
                ).max(),
            }


if __name__ == "__main__":
    print(pd.DataFrame(compared(Workspace(sys.argv[1]))).agg(["mean", "max"]).round(3).to_string())
